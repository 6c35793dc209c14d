// The requests that the newest wait was given, noted for `belay why` once the wait has found that it must go on.
#pragma once

#include <mpi.h>

#include <cstdint>

namespace belay::mpi {

// Read from outside the process, as debug::AwaitedRecord.
struct Awaited {
  std::uintptr_t thread = 0;
  const MPI_Request* handles = nullptr;
  std::int32_t count = 0;
  std::int32_t needs_all = 0;
};

inline constinit Awaited awaited;

}  // namespace belay::mpi
