// Moving bytes between memory and a stretch of a file's view. `memory` has at least as many bytes as the stretch. The
// functions return how many bytes they moved, which is fewer only for a read that meets the end of the file.
#pragma once

#include <cstddef>

#include "channel/operation.h"
#include "mpi/io/file.h"

namespace belay::mpi {

// One rank alone. Runs that lie close together are sieved: moved with one system call, gaps and all.
std::size_t transfer_alone(File& file, Direction direction, Stretch stretch, const channel::Buffer& memory);

// All ranks. Where their runs are short and interleave, they exchange data so that each has whole spans to move.
std::size_t transfer_together(File& file, Direction direction, Stretch stretch, const channel::Buffer& memory);

// The bytes that the system copies in the time that one more call takes.
inline constexpr std::size_t kBytesPerSystemCall = 16384;

}  // namespace belay::mpi
