#include "mpi/coll/coll.h"

#include "mpi/coll/describe.h"

namespace belay::mpi::coll {
namespace {

Blocks equal_blocks(const void* array, std::size_t bytes) {
  return {array, algorithm::Element{}, algorithm::Partition::equal(bytes)};
}

}  // namespace

void barrier(Comm& comm) { blocking<describe::barrier>(comm); }

void broadcast(Comm& comm, void* data, std::size_t bytes, int root) {
  blocking<describe::broadcast>(comm, Items{data, static_cast<MPI_Count>(bytes), MPI_BYTE}, root);
}

void allgather(Comm& comm, const void* own, std::size_t bytes, void* all) {
  blocking<describe::allgather_blocks>(comm, Buffer::of(own, bytes), equal_blocks(all, bytes));
}

void allgatherv(Comm& comm, const void* own, std::size_t own_bytes, void* all, std::span<const std::size_t> bytes) {
  std::vector<std::size_t> starts{0};
  for (const std::size_t each : bytes) starts.push_back(starts.back() + each);
  const Blocks blocks(all, algorithm::Element{}, algorithm::Partition::at(starts.data()));
  blocking<describe::allgather_blocks>(comm, Buffer::of(own, own_bytes), blocks);
}

void allreduce(Comm& comm, void* data, MPI_Count count, MPI_Datatype type, MPI_Op op) {
  blocking<describe::allreduce>(comm, describe::Reduced{MPI_IN_PLACE, data, type, op}, count);
}

void alltoall(Comm& comm, const void* out, std::size_t bytes, void* in) {
  blocking<describe::alltoall_blocks>(comm, equal_blocks(out, bytes), equal_blocks(in, bytes),
                                      algorithm::Lengths::equal);
}

void alltoallv(Comm& comm, std::span<const channel::Buffer> out, std::span<const channel::Buffer> in) {
  blocking<describe::alltoall_blocks>(comm, Blocks(out.data()), Blocks(in.data()), algorithm::Lengths::varying);
}

}  // namespace belay::mpi::coll
