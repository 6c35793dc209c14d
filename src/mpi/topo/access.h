// What the calls on all kinds of topology share.
#pragma once

#include <span>

#include "mpi/comm/comm.h"

namespace belay::mpi {

// Throws MPI_ERR_TOPOLOGY unless the communicator has a topology of that kind.
const Topology& topology_of(const Comm& comm, int kind);
void check_topology_rank(int rank, int size);

// Collective: a new communicator of the first `count` ranks. Null for the others.
Ref<Comm> leading_ranks(Comm& parent, int count);

// Copies as much of `list` as there is room for.
void return_list(std::span<const int> list, int room, int* out, const char* name);

}  // namespace belay::mpi
