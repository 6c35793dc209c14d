// Finds which of the program's calls a waiting thread is in: the rank's half of mpi/core/waits.h.
#pragma once

namespace belay::rank {

// Does beforehand all that takes a lock of libc's.
void prepare_to_find_callers();

}  // namespace belay::rank
