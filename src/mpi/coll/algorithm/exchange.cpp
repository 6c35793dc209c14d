// Moving data between all ranks.

#include <algorithm>

#include "mpi/coll/algorithm/algorithms.h"
#include "mpi/coll/algorithm/patterns.h"
#include "mpi/coll/algorithm/tuning.h"

namespace belay::mpi::algorithm {
namespace {

// What any exchange comes to for two ranks, without the reckoning that more need.
void swap_with_other(Schedule& schedule, const Team& pair, const Buffer& out, const Blocks& in) {
  const int other = 1 - pair.rank;
  schedule.send(pair[other], out);
  schedule.receive(pair[other], in[other]);
}

void barrier_of(Schedule& schedule, const Team& team) {
  if (team.size == 2) {
    schedule.signal(team[1 - team.rank]);
    schedule.expect_signal(team[1 - team.rank]);
  } else if (tuning::all_pairs(team)) {
    for_all_pairs(
        schedule, team, 1, [&](int member) { schedule.signal(team[member]); },
        [&](int member) { schedule.expect_signal(team[member]); });
  } else if (team.crowded) {
    signal_root(schedule, team);
    signal_from_root(schedule, team);
  } else {
    for (int distance = 1; distance < team.size; distance *= 2) {
      const DoublingRound round(team, distance);
      schedule.signal(round.to);
      schedule.expect_signal(round.from);
      schedule.await_receives();
    }
  }
  schedule.await_all();
}

void allgather_directly(Schedule& schedule, const Team& team, const Buffer& own, const Blocks& all) {
  for_all_pairs(
      schedule, team, 1, [&](int member) { schedule.send(team[member], own); },
      [&](int member) { schedule.receive(team[member], all[member]); });
  schedule.copy(own, all[team.rank]);
}

// Each block crosses from host to host once, if every host's ranks are in a row.
void allgather_round_ring(Schedule& schedule, const Team& team, const Buffer& own, const Blocks& all) {
  schedule.copy(own, all[team.rank]);
  for (int step = 0; step < team.size - 1; ++step) {
    schedule.send(team[team.after(team.rank, 1)], all[team.before(team.rank, step)]);
    schedule.receive(team[team.before(team.rank, 1)], all[team.before(team.rank, step + 1)]);
    schedule.await_all();
  }
}

// For blocks in one array, with this member's in place.
void allgather_by_doubling(Schedule& schedule, const Team& team, const Blocks& all) {
  for (int distance = 1; distance < team.size; distance *= 2) {
    const DoublingRound round(team, distance);
    for_unwrapped(team, round.held, round.blocks,
                  [&](int first, int count) { schedule.send(round.to, all.run(first, count)); });
    for_unwrapped(team, round.gained, round.blocks,
                  [&](int first, int count) { schedule.receive(round.from, all.run(first, count)); });
    schedule.await_receives();
  }
  schedule.await_all();
}

// Gives `forward` the blocks in one array, with this member's in place.
template <class Forward>
void in_one_array(Schedule& schedule, const Team& team, const Buffer& own, const Blocks& all, Forward forward) {
  const Blocks joined = all.in_one_array() ? all : packed_like(schedule, all, team.size);
  schedule.copy(own, joined[team.rank]);
  forward(joined);
  if (all.in_one_array()) return;
  for (int member = 0; member < team.size; ++member) schedule.copy(joined[member], all[member]);
}

void allgather_by_forwarding(Schedule& schedule, const Team& team, const Buffer& own, const Blocks& all) {
  in_one_array(schedule, team, own, all, [&](const Blocks& joined) {
    if (!team.crowded) return allgather_by_doubling(schedule, team, joined);
    gather(schedule, team, joined[team.rank], joined, Lengths::varying, 0);
    broadcast(schedule, team, joined.run(0, team.size), 0);
  });
}

// For hosts whose ranks are in a row, and blocks in one array with this rank's in place.
void allgather_by_hosts(Schedule& schedule, const Shape& shape, const Blocks& all) {
  const Shape::Tiers tiers = shape.tiers(0);
  const Team& host = shape.host();
  if (tiers.leading) {
    const int first = shape.all().rank;
    for (int member = 1; member < host.size; ++member) schedule.receive(host[member], all[first + member]);
    schedule.await_all();
    auto* hosts = schedule.scratch_array<Buffer>(tiers.leaders.size);
    for (int each = 0; each < tiers.leaders.size; ++each) {
      hosts[each] = all.run(shape.first_rank_on(each), shape.first_rank_on(each + 1) - shape.first_rank_on(each));
    }
    allgather(schedule, tiers.leaders, hosts[tiers.leaders.rank], Blocks(hosts));
  } else {
    schedule.send(host[0], all[shape.all().rank]);
    schedule.await_all();
  }
  broadcast(schedule, host, all.run(0, shape.all().size), 0);
}

// Block k of `work` has k places to go, and moves in the rounds that the bits of k name. `out` may be `in`.
void alltoall_by_bruck(Schedule& schedule, const Team& team, const Blocks& out, const Blocks& in) {
  const int size = team.size;
  const std::size_t bytes = in[0].bytes;
  const auto scratch_blocks = [&](int count) {
    return Blocks(schedule.scratch(count * bytes), Element{}, Partition::equal(bytes));
  };
  const Blocks work = scratch_blocks(size);
  const Blocks leaving = scratch_blocks(size / 2);
  const Blocks arriving = scratch_blocks(size / 2);
  for (int block = 0; block < size; ++block) schedule.copy(out[team.after(team.rank, block)], work[block]);

  for (int distance = 1; distance < size; distance *= 2) {
    const auto for_moving_runs = [&](auto visit) {
      int moved = 0;
      for (int first = distance; first < size; first += 2 * distance) {
        const int count = std::min(distance, size - first);
        visit(work.run(first, count), moved, count);
        moved += count;
      }
      return moved;
    };
    const int moving =
        for_moving_runs([&](const Buffer& run, int at, int count) { schedule.copy(run, leaving.run(at, count)); });
    schedule.send(team[team.after(team.rank, distance)], leaving.run(0, moving));
    schedule.receive(team[team.before(team.rank, distance)], arriving.run(0, moving));
    schedule.await_all();
    for_moving_runs([&](const Buffer& run, int at, int count) { schedule.copy(arriving.run(at, count), run); });
  }
  for (int block = 0; block < size; ++block) schedule.copy(work[block], in[team.before(team.rank, block)]);
}

// Two messages for each member, where direct ones would be one for each pair. `out` may be `in`.
void alltoall_through_first(Schedule& schedule, const Team& team, const Blocks& out, const Blocks& in) {
  const int size = team.size;
  const std::size_t bytes = in[0].bytes;
  Blocks rows, columns;
  if (team.rank == 0) {
    rows = {schedule.scratch(size * size * bytes), Element{}, Partition::equal(size * bytes)};
    columns = {schedule.scratch(size * size * bytes), Element{}, Partition::equal(size * bytes)};
  }
  gather(schedule, team, out.run(0, size), rows, Lengths::varying, 0);
  for (int to = 0; to < size && team.rank == 0; ++to) {
    for (int from = 0; from < size; ++from) {
      schedule.copy({rows[from].base + to * bytes, bytes}, {columns[to].base + from * bytes, bytes});
    }
  }
  scatter(schedule, team, columns, in.run(0, size), Lengths::varying, 0);
}

// Returns false, having done nothing, if the blocks are better sent directly.
bool forward_alltoall(Schedule& schedule, const Team& team, const Blocks& out, const Blocks& in, Lengths lengths) {
  if (lengths != Lengths::equal || tuning::all_pairs(team) || in[0].bytes > tuning::kForwardedBlockBytes) return false;
  if (!tuning::star(team)) return alltoall_by_bruck(schedule, team, out, in), true;
  if (team.crowded) alltoall_through_first(schedule, team, out, in);
  return team.crowded;
}

}  // namespace

void barrier(Schedule& schedule, const Shape& shape) {
  if (!shape.tiered()) return barrier_of(schedule, shape.all());
  const Shape::Tiers tiers = shape.tiers(0);
  signal_root(schedule, shape.host());
  if (tiers.leading) barrier_of(schedule, tiers.leaders);
  signal_from_root(schedule, shape.host());
}

void allgather(Schedule& schedule, const Team& team, const Buffer& own, const Blocks& all) {
  if (team.size == 2) {
    swap_with_other(schedule, team, own, all);
    schedule.copy(own, all[team.rank]);
  } else if (!tuning::all_pairs(team) && all.total_bytes(team.size) <= tuning::kForwardedBytes) {
    allgather_by_forwarding(schedule, team, own, all);
  } else if (team.one_host) {
    allgather_directly(schedule, team, own, all);
  } else {
    allgather_round_ring(schedule, team, own, all);
  }
  schedule.await_all();
}

void allgather(Schedule& schedule, const Shape& shape, const Buffer& own, const Blocks& all) {
  const Team& team = shape.all();
  if (!shape.tiered() || !shape.in_order() || all.total_bytes(team.size) > tuning::kForwardedBytes) {
    return allgather(schedule, team, own, all);
  }
  in_one_array(schedule, team, own, all, [&](const Blocks& joined) { allgather_by_hosts(schedule, shape, joined); });
}

void alltoall(Schedule& schedule, const Team& team, const Blocks& out, const Blocks& in, Lengths lengths) {
  if (forward_alltoall(schedule, team, out, in, lengths)) return;
  if (team.size == 2) {
    swap_with_other(schedule, team, out[1 - team.rank], in);
  } else {
    for_all_pairs(
        schedule, team, 1, [&](int member) { schedule.send(team[member], out[member]); },
        [&](int member) { schedule.receive(team[member], in[member]); });
  }
  schedule.copy(out[team.rank], in[team.rank]);
  schedule.await_all();
}

// In round k the members whose numbers add up to k swap their blocks, each sending from a copy.
void alltoall_in_place(Schedule& schedule, const Team& team, const Blocks& blocks, Lengths lengths) {
  if (forward_alltoall(schedule, team, blocks, blocks, lengths)) return;
  std::size_t capacity = std::min(blocks.total_bytes(team.size), tuning::kWindowBytes);
  for (int member = 0; member < team.size; ++member) capacity = std::max(capacity, blocks[member].bytes);
  std::byte* const copies = schedule.scratch(capacity);

  std::size_t used = 0;
  int peers = 0;
  for (int round = 0; round < team.size; ++round) {
    const int member = team.before(round, team.rank);
    if (member == team.rank) continue;
    const Buffer block = blocks[member];
    if (used + block.bytes > capacity || peers == tuning::kWindowPeers) {
      schedule.await_all();
      used = peers = 0;
    }
    const Buffer saved{copies + used, block.bytes};
    used += block.bytes;
    ++peers;
    schedule.copy(block, saved);
    schedule.send(team[member], saved);
    schedule.receive(team[member], block);
  }
  schedule.await_all();
}

}  // namespace belay::mpi::algorithm
