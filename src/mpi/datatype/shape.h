#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "mpi/datatype/pattern.h"

namespace belay::mpi {

// Irregularly placed pieces. Exactly one of `places`, `runs` and `parts` is filled.
struct Shape {
  // Short runs, cut into cells of one size so that copying them takes no branch.
  std::size_t cell_bytes = 0;
  std::vector<std::int32_t> places;

  std::vector<std::int64_t> runs;
  std::vector<Pattern> parts;
  // The position at which each run or part starts, and the total at the end.
  std::vector<std::size_t> starts;

  // All its runs again, if they are few. A row of such shapes is copied one run at a time, as strided data.
  std::vector<Run> columns;
};

}  // namespace belay::mpi
