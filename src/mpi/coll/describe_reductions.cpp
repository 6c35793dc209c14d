// The collectives that combine data.

#include "mpi/coll/describe.h"

namespace belay::mpi::coll::describe {
namespace {

// A reduction's datatype and operation, checked, and the checks of its buffers.
class Checked {
 public:
  [[gnu::always_inline]] Checked(Call& call, const Reduced& data)
      : call_(call), data_(data), type_(call.use(data.type)), reducer(call.use(data.op, type_)) {}

  std::byte* output(MPI_Count count) const {
    checked_buffer(data_.out, count, type_);
    return static_cast<std::byte*>(data_.out);
  }
  const std::byte* input(MPI_Count count) const {
    checked_buffer(data_.in, count, type_);
    return static_cast<const std::byte*>(data_.in);
  }
  const std::byte* input_or_in_place(MPI_Count count) const {
    return in_place(call_, data_.in) ? output(count) : input(count);
  }

 private:
  Call& call_;
  const Reduced& data_;
  const Datatype& type_;

 public:
  algorithm::Reducer reducer;
};

void reduce_and_scatter(Call& call, const Reduced& data, const algorithm::Partition& parts) {
  Checked checked(call, data);
  const std::byte* in = checked.input_or_in_place(static_cast<MPI_Count>(parts.count(0, call.comm().size())));
  std::byte* out = checked.output(static_cast<MPI_Count>(parts.count(call.comm().rank())));
  if (call.comm().inter()) return algorithm::inter::reduce_scatter(checked.reducer, call.groups(), in, parts, out);
  algorithm::reduce_scatter(checked.reducer, call.shape(), in, parts, out);
}

const algorithm::Team& scanning_team(const Call& call) {
  if (call.comm().inter()) error(MPI_ERR_COMM, "a scan needs an intracommunicator");
  return call.shape().all();
}

}  // namespace

void reduce(Call& call, const Reduced& data, MPI_Count count, int root) {
  const Role role = role_in(call.comm(), root);
  if (role == Role::bystander) return;
  Checked checked(call, data);
  if (call.comm().inter()) {
    if (role == Role::root) return algorithm::inter::reduce_as_root(checked.reducer, checked.output(count), count);
    return algorithm::inter::reduce_to(checked.reducer, call.groups(), checked.input(count), count, root);
  }
  const std::byte* in = role == Role::root ? checked.input_or_in_place(count) : checked.input(count);
  std::byte* out = role == Role::root ? checked.output(count) : nullptr;
  algorithm::reduce(checked.reducer, call.shape(), in, out, count, root);
}

void allreduce(Call& call, const Reduced& data, MPI_Count count) {
  Checked checked(call, data);
  const std::byte* in = checked.input_or_in_place(count);
  std::byte* out = checked.output(count);
  if (call.comm().inter()) return algorithm::inter::allreduce(checked.reducer, call.groups(), in, out, count);
  algorithm::allreduce(checked.reducer, call.shape(), in, out, count);
}

void reduce_scatter_block(Call& call, const Reduced& data, MPI_Count count) {
  reduce_and_scatter(call, data, algorithm::Partition::equal(checked_count(count)));
}

void reduce_scatter(Call& call, const Reduced& data, Counts counts) {
  if (!counts) null_argument("the array of counts");
  const int size = call.comm().size();
  auto* starts = call.scratch_array<std::size_t>(size + 1);
  starts[0] = 0;
  for (int rank = 0; rank < size; ++rank) starts[rank + 1] = starts[rank] + checked_count(counts[rank]);
  reduce_and_scatter(call, data, algorithm::Partition::at(starts));
}

void scan(Call& call, const Reduced& data, MPI_Count count) {
  const algorithm::Team& team = scanning_team(call);
  Checked checked(call, data);
  algorithm::scan(checked.reducer, team, checked.input_or_in_place(count), checked.output(count), count);
}

void exclusive_scan(Call& call, const Reduced& data, MPI_Count count) {
  const algorithm::Team& team = scanning_team(call);
  Checked checked(call, data);
  std::byte* out = team.rank == 0 ? nullptr : checked.output(count);
  algorithm::exclusive_scan(checked.reducer, team, checked.input_or_in_place(count), out, count);
}

}  // namespace belay::mpi::coll::describe
