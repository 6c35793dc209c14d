// Collectives between two groups. Where a group's data can be combined, it goes through that group's first rank.

#include <algorithm>

#include "mpi/coll/algorithm/algorithms.h"
#include "mpi/coll/algorithm/patterns.h"

namespace belay::mpi::algorithm::inter {
namespace {

constexpr int kRemoteLeader = 0;

bool leads(const Groups& groups) { return groups.local.all().rank == 0; }

// Returns the local group's result in its leader, and nothing of use elsewhere.
const std::byte* reduce_locally(Reducer& reducer, const Groups& groups, const std::byte* in, std::size_t count) {
  std::byte* const sum = leads(groups) ? reducer.room(count) : nullptr;
  reduce(reducer, groups.local, in, sum, count, 0);
  return sum;
}

// Leaves the remote group's result in the local leader's `out`.
void swap_results(Reducer& reducer, const Groups& groups, const std::byte* in, std::byte* out, std::size_t count) {
  const std::byte* sum = reduce_locally(reducer, groups, in, count);
  if (!leads(groups)) return;
  reducer.send(kRemoteLeader, sum, count);
  reduce_as_root(reducer, out, count);
}

}  // namespace

void broadcast_as_root(Schedule& schedule, const Buffer& data) {
  schedule.send(kRemoteLeader, data);
  schedule.await_all();
}

void broadcast_from(Schedule& schedule, const Groups& groups, const Buffer& data, int root) {
  if (leads(groups)) schedule.receive(root, data);
  schedule.await_all();
  broadcast(schedule, groups.local, data, 0);
}

void gather_as_root(Schedule& schedule, const Groups& groups, const Blocks& all) {
  for (int peer = 0; peer < groups.remote_size; ++peer) schedule.receive(peer, all[peer]);
  schedule.await_all();
}

void scatter_as_root(Schedule& schedule, const Groups& groups, const Blocks& all) {
  for (int peer = 0; peer < groups.remote_size; ++peer) schedule.send(peer, all[peer]);
  schedule.await_all();
}

void reduce_as_root(Reducer& reducer, std::byte* out, std::size_t count) {
  reducer.receive(kRemoteLeader, out, count);
  reducer.schedule.await_all();
}

void reduce_to(Reducer& reducer, const Groups& groups, const std::byte* in, std::size_t count, int root) {
  const std::byte* sum = reduce_locally(reducer, groups, in, count);
  if (leads(groups)) reducer.send(root, sum, count);
  reducer.schedule.await_all();
}

void barrier(Schedule& schedule, const Groups& groups) {
  signal_root(schedule, groups.local.all());
  if (leads(groups)) {
    schedule.signal(kRemoteLeader);
    schedule.expect_signal(kRemoteLeader);
    schedule.await_all();
  }
  signal_from_root(schedule, groups.local.all());
}

// Only the receiving group knows all the lengths, so its leader collects the blocks.
void allgather(Schedule& schedule, const Groups& groups, const Buffer& own, const Blocks& all) {
  schedule.send(kRemoteLeader, own);
  const Blocks joined = all.in_one_array() ? all : packed_like(schedule, all, groups.remote_size);
  if (leads(groups)) gather_as_root(schedule, groups, joined);
  broadcast(schedule, groups.local, joined.run(0, groups.remote_size), 0);
  if (all.in_one_array()) return;
  for (int peer = 0; peer < groups.remote_size; ++peer) schedule.copy(joined[peer], all[peer]);
}

// Both groups count their rounds as if they were as large as the larger.
void alltoall(Schedule& schedule, const Groups& groups, const Blocks& out, const Blocks& in) {
  const Team padded{.size = std::max(groups.local.all().size, groups.remote_size), .rank = groups.local.all().rank};
  for_all_pairs(
      schedule, padded, 0,
      [&](int peer) {
        if (peer < groups.remote_size) schedule.send(peer, out[peer]);
      },
      [&](int peer) {
        if (peer < groups.remote_size) schedule.receive(peer, in[peer]);
      });
  schedule.await_all();
}

void allreduce(Reducer& reducer, const Groups& groups, const std::byte* in, std::byte* out, std::size_t count) {
  swap_results(reducer, groups, in, out, count);
  broadcast(reducer.schedule, groups.local, reducer.element.buffer(out, count), 0);
}

void reduce_scatter(Reducer& reducer, const Groups& groups, const std::byte* in, const Partition& parts,
                    std::byte* out) {
  const Team& team = groups.local.all();
  const std::size_t total = parts.count(0, team.size);
  std::byte* const result = leads(groups) ? reducer.room(total) : nullptr;
  swap_results(reducer, groups, in, result, total);
  scatter(reducer.schedule, team, Blocks(result, reducer.element, parts),
          reducer.element.buffer(out, parts.count(team.rank)), Lengths::varying, 0);
}

}  // namespace belay::mpi::algorithm::inter
