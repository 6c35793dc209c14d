#include "mpi/coll/arguments.h"

#include <memory>

namespace belay::mpi::coll {
namespace {

// `block` gives the checked buffer for a peer.
template <class Block>
Blocks listed_blocks(Call& call, int peers, Counts counts, Counts displacements, Block block) {
  if (peers > 0 && !counts) null_argument("the array of counts");
  if (peers > 0 && !displacements) null_argument("the array of displacements");
  auto* list = call.scratch_array<Buffer>(peers);
  for (int peer = 0; peer < peers; ++peer) std::construct_at(list + peer, block(peer));
  return Blocks(list);
}

Buffer displaced_buffer(const void* base, MPI_Aint offset, MPI_Count count, const Datatype& type) {
  // From MPI_BOTTOM the displacement is the address.
  if (!base) return checked_buffer(algorithm::displaced(base, offset), count, type);
  Buffer buffer = checked_buffer(base, count, type);
  buffer.base = algorithm::displaced(buffer.base, offset);
  return buffer;
}

}  // namespace

Blocks VaryingItems::blocks(Call& call, int peers) const {
  const Datatype& datatype = call.use(type);
  return listed_blocks(call, peers, counts, displacements, [&](int peer) {
    return displaced_buffer(base, displacements[peer] * datatype.extent(), counts[peer], datatype);
  });
}

Blocks TypedItems::blocks(Call& call, int peers) const {
  if (peers > 0 && !types) null_argument("the array of datatypes");
  return listed_blocks(call, peers, counts, displacements, [&](int peer) {
    // Programs leave the type of an empty block null.
    if (counts[peer] == 0) return Buffer{};
    return displaced_buffer(base, displacements[peer], counts[peer], call.use(types[peer]));
  });
}

Role role_without_peer(const Comm& comm, int root) {
  if (!comm.inter()) error(MPI_ERR_ROOT, "the root is {}, but the ranks are 0 to {}", root, comm.size() - 1);
  if (root == MPI_ROOT) return Role::root;
  if (root == MPI_PROC_NULL) return Role::bystander;
  error(MPI_ERR_ROOT, "the root is {}, but must be MPI_ROOT, MPI_PROC_NULL or a remote rank from 0 to {}", root,
        comm.peer_count() - 1);
}

}  // namespace belay::mpi::coll
