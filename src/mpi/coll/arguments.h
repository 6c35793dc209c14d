// The buffer arguments of collective calls. Each is checked only where the standard makes it significant, by turning it
// into what the algorithms take.
#pragma once

#include <mpi.h>

#include "mpi/coll/call.h"
#include "mpi/core/counts.h"

namespace belay::mpi::coll {

// One buffer, or a block of `count` items for each peer.
struct Items {
  static constexpr algorithm::Lengths kLengths = algorithm::Lengths::equal;

  const void* base;
  MPI_Count count;
  MPI_Datatype type;

  // As in a send, the type of nothing is not looked at.
  Buffer buffer(Call& call) const { return count == 0 ? Buffer{} : checked_buffer(base, count, call.use(type)); }
  Blocks blocks(Call& call, int /*peers*/) const {
    const Datatype& datatype = call.use(type);
    checked_buffer(base, count, datatype);
    return {base, element_of(datatype), algorithm::Partition::equal(count)};
  }
};

// The v forms: displacements count extents.
struct VaryingItems {
  static constexpr algorithm::Lengths kLengths = algorithm::Lengths::varying;

  const void* base;
  Counts counts;
  Counts displacements;
  MPI_Datatype type;

  Blocks blocks(Call& call, int peers) const;
};

// The w forms: displacements count bytes.
struct TypedItems {
  static constexpr algorithm::Lengths kLengths = algorithm::Lengths::varying;

  const void* base;
  Counts counts;
  Counts displacements;
  const MPI_Datatype* types;

  Blocks blocks(Call& call, int peers) const;
};

// Whether the address is MPI_IN_PLACE. Throws if it is, on an intercommunicator.
inline bool in_place(const Call& call, const void* base) {
  if (base != MPI_IN_PLACE) return false;
  if (call.comm().inter()) error(MPI_ERR_BUFFER, "MPI_IN_PLACE has no meaning on an intercommunicator");
  return true;
}

// This rank's part in a rooted call. Only an intercommunicator has bystanders: the rest of the root's group.
enum class Role { root, member, bystander };
Role role_without_peer(const Comm& comm, int root);
inline Role role_in(const Comm& comm, int root) {
  if (root < 0 || root >= comm.peer_count()) [[unlikely]]
    return role_without_peer(comm, root);
  return !comm.inter() && root == comm.rank() ? Role::root : Role::member;
}

}  // namespace belay::mpi::coll
