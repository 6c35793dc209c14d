#pragma once

#include <cstddef>

namespace belay::mpi {

// Where a Keyval has the number by which the program knows it, for debuggers.
std::size_t keyval_number_offset();

}  // namespace belay::mpi
