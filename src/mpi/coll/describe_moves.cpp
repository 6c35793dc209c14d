// The collectives that only move data.

#include <type_traits>

#include "mpi/coll/describe.h"

namespace belay::mpi::coll::describe {
namespace {

const Topology& topology_of(const Call& call) {
  const Topology* topology = call.comm().topology();
  if (!topology) error(MPI_ERR_TOPOLOGY, "the communicator has no topology, so its ranks have no neighbours");
  return *topology;
}

int count_of(const std::vector<int>& neighbours) { return static_cast<int>(neighbours.size()); }

// The standard forbids the two buffers to overlap, but Open MPI lets one address for both pass, so programs do it.
// What such a call sends is first set aside. The w forms are exempt: there one address is usual, and the types keep the
// blocks apart.
template <class One, class All>
bool aliased(const One& one, const All& all) {
  return !std::is_same_v<All, TypedItems> && one.base == all.base && one.base != MPI_BOTTOM;
}

Buffer set_aside(Call& call, const Buffer& buffer) {
  const Buffer copy = call.scratch_buffer(buffer.bytes);
  call.copy(buffer, copy);
  return copy;
}

Blocks set_aside(Call& call, const Blocks& blocks, int count) {
  const Blocks copies = packed_like(call, blocks, count);
  for (int block = 0; block < count; ++block) call.copy(blocks[block], copies[block]);
  return copies;
}

// What this rank adds to `blocks`, in which its own is number `rank`.
template <class All>
Buffer contribution(Call& call, const Items& own, const All& all, const Blocks& blocks, int rank) {
  if (in_place(call, own.base)) return blocks[rank];
  const Buffer buffer = own.buffer(call);
  return aliased(own, all) ? set_aside(call, buffer) : buffer;
}

// `out` gives the buffer for a destination's index.
template <class Out>
void exchange_with_neighbours(Call& call, const Topology& topology, Out out, const Blocks& in) {
  for (int index = 0; index < count_of(topology.destinations); ++index) {
    if (topology.destinations[index] != MPI_PROC_NULL) call.send(topology.destinations[index], out(index));
  }
  // On a grid, what a rank sends downwards arrives from above. That matters when both neighbours are one rank.
  const int flip = topology.kind == MPI_CART ? 1 : 0;
  for (int turn = 0; turn < count_of(topology.sources); ++turn) {
    const int index = turn ^ flip;
    if (topology.sources[index] != MPI_PROC_NULL) call.receive(topology.sources[index], in[index]);
  }
}

}  // namespace

void barrier(Call& call) {
  if (call.comm().inter()) return algorithm::inter::barrier(call, call.groups());
  algorithm::barrier(call, call.shape());
}

void broadcast(Call& call, const Items& data, int root) {
  const Role role = role_in(call.comm(), root);
  if (role == Role::bystander) return;
  const Buffer buffer = data.buffer(call);
  if (!call.comm().inter()) return algorithm::broadcast(call, call.shape(), buffer, root);
  if (role == Role::root) return algorithm::inter::broadcast_as_root(call, buffer);
  algorithm::inter::broadcast_from(call, call.groups(), buffer, root);
}

template <class All>
void gather(Call& call, const Items& own, const All& all, int root) {
  const Role role = role_in(call.comm(), root);
  if (role == Role::bystander) return;
  const Blocks blocks = role == Role::root ? all.blocks(call, call.comm().peer_count()) : Blocks{};
  if (call.comm().inter()) {
    if (role == Role::root) return algorithm::inter::gather_as_root(call, call.groups(), blocks);
    return call.send(root, own.buffer(call));
  }
  const Buffer buffer = role == Role::root ? contribution(call, own, all, blocks, root) : own.buffer(call);
  algorithm::gather(call, call.shape().all(), buffer, blocks, All::kLengths, root);
}

template <class All>
void scatter(Call& call, const All& all, const Items& own, int root) {
  const Role role = role_in(call.comm(), root);
  if (role == Role::bystander) return;
  const Blocks blocks = role == Role::root ? all.blocks(call, call.comm().peer_count()) : Blocks{};
  if (call.comm().inter()) {
    if (role == Role::root) return algorithm::inter::scatter_as_root(call, call.groups(), blocks);
    return call.receive(root, own.buffer(call));
  }
  const bool stays = role == Role::root && in_place(call, own.base);
  const bool moves_last = role == Role::root && aliased(own, all);
  const Buffer buffer = stays ? blocks[root] : own.buffer(call);
  algorithm::scatter(call, call.shape().all(), blocks, moves_last ? blocks[root] : buffer, All::kLengths, root);
  if (moves_last) call.copy(set_aside(call, blocks[root]), buffer);
}

void allgather_blocks(Call& call, const Buffer& own, const Blocks& all) {
  if (call.comm().inter()) return algorithm::inter::allgather(call, call.groups(), own, all);
  algorithm::allgather(call, call.shape(), own, all);
}

template <class All>
void allgather(Call& call, const Items& own, const All& all) {
  const Blocks blocks = all.blocks(call, call.comm().peer_count());
  allgather_blocks(call, contribution(call, own, all, blocks, call.comm().rank()), blocks);
}

void alltoall_blocks(Call& call, const Blocks& out, const Blocks& in, algorithm::Lengths lengths) {
  if (call.comm().inter()) return algorithm::inter::alltoall(call, call.groups(), out, in);
  algorithm::alltoall(call, call.shape().all(), out, in, lengths);
}

template <class All>
void alltoall(Call& call, const All& out, const All& in) {
  const int peers = call.comm().peer_count();
  const Blocks blocks = in.blocks(call, peers);
  if (in_place(call, out.base)) return algorithm::alltoall_in_place(call, call.shape().all(), blocks, All::kLengths);
  Blocks leaving = out.blocks(call, peers);
  if (aliased(out, in)) leaving = set_aside(call, leaving, peers);
  alltoall_blocks(call, leaving, blocks, All::kLengths);
}

template <class All>
void neighbour_allgather(Call& call, const Items& own, const All& all) {
  const Topology& topology = topology_of(call);
  const Buffer buffer = topology.destinations.empty() ? Buffer{} : own.buffer(call);
  const Blocks blocks = topology.sources.empty() ? Blocks{} : all.blocks(call, count_of(topology.sources));
  exchange_with_neighbours(
      call, topology, [&](int /*index*/) { return buffer; }, blocks);
}

template <class All>
void neighbour_alltoall(Call& call, const All& out, const All& in) {
  const Topology& topology = topology_of(call);
  const Blocks leaving = topology.destinations.empty() ? Blocks{} : out.blocks(call, count_of(topology.destinations));
  const Blocks arriving = topology.sources.empty() ? Blocks{} : in.blocks(call, count_of(topology.sources));
  exchange_with_neighbours(
      call, topology, [&](int index) { return leaving[index]; }, arriving);
}

template void gather(Call&, const Items&, const Items&, int);
template void gather(Call&, const Items&, const VaryingItems&, int);
template void scatter(Call&, const Items&, const Items&, int);
template void scatter(Call&, const VaryingItems&, const Items&, int);
template void allgather(Call&, const Items&, const Items&);
template void allgather(Call&, const Items&, const VaryingItems&);
template void alltoall(Call&, const Items&, const Items&);
template void alltoall(Call&, const VaryingItems&, const VaryingItems&);
template void alltoall(Call&, const TypedItems&, const TypedItems&);
template void neighbour_allgather(Call&, const Items&, const Items&);
template void neighbour_allgather(Call&, const Items&, const VaryingItems&);
template void neighbour_alltoall(Call&, const Items&, const Items&);
template void neighbour_alltoall(Call&, const VaryingItems&, const VaryingItems&);
template void neighbour_alltoall(Call&, const TypedItems&, const TypedItems&);

}  // namespace belay::mpi::coll::describe
