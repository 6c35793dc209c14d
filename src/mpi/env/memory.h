// Memory that the library allocates for the program. It comes from the program's own allocator, so tools that watch
// that one see it.
#pragma once

#include <mpi.h>

#include <cstddef>

#include "mpi/info/hints.h"

namespace belay::mpi {

// A cache line, or what the hint mpi_minimum_memory_alignment asks for if that is more.
std::size_t wanted_alignment(const Hints& hints);

// Both go Outside. Even no bytes get an address of their own.
void* allocate_for_program(MPI_Aint bytes, std::size_t alignment);
void free_for_program(void* memory);

}  // namespace belay::mpi
