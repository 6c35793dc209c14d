#pragma once

#include <mpi.h>

#include "mpi/core/object.h"
#include "mpi/info/hints.h"

namespace belay::mpi {

class Info final : public Handled<Info, MPI_Info, Kind::info> {
 public:
  Hints hints;
};

}  // namespace belay::mpi
