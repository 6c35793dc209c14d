// The collectives that the library itself needs. They block, count as collective calls on `comm`, and throw an Error.
// On an intercommunicator they work between the two groups, as the standard's do.
#pragma once

#include <mpi.h>

#include <cstddef>
#include <span>

#include "channel/operation.h"

namespace belay::mpi {
class Comm;
}

namespace belay::mpi::coll {

void barrier(Comm& comm);
void broadcast(Comm& comm, void* data, std::size_t bytes, int root);
// `all` takes `bytes` from each peer.
void allgather(Comm& comm, const void* own, std::size_t bytes, void* all);
// `all` takes bytes[i] from peer i, one after another.
void allgatherv(Comm& comm, const void* own, std::size_t own_bytes, void* all, std::span<const std::size_t> bytes);
// In place, so for intracommunicators only.
void allreduce(Comm& comm, void* data, MPI_Count count, MPI_Datatype type, MPI_Op op);
// `bytes` to and from each peer.
void alltoall(Comm& comm, const void* out, std::size_t bytes, void* in);
// One buffer for each peer in both lists. Empty ones cost nothing.
void alltoallv(Comm& comm, std::span<const channel::Buffer> out, std::span<const channel::Buffer> in);

}  // namespace belay::mpi::coll
