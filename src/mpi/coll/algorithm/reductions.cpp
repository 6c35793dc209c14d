// Reductions and scans. An operation that does not commute sees its operands in the order of the ranks. All ranks of an
// allreduce get the same bits: either one rank computes an element for all, or all compute the same expression.

#include <array>
#include <bit>

#include "mpi/coll/algorithm/algorithms.h"
#include "mpi/coll/algorithm/patterns.h"
#include "mpi/coll/algorithm/tuning.h"

namespace belay::mpi::algorithm {
namespace {

bool by_blocks(const Reducer& reducer, const Team& team, std::size_t count) {
  return reducer.element.commutative && tuning::split_reduction(team, count * reducer.element.size);
}

bool by_hosts(const Reducer& reducer, const Shape& shape) {
  return shape.tiered() && (reducer.element.commutative || shape.in_order());
}

// An array and its partition.
struct Parts {
  const Reduction& element;
  const Partition& partition;

  std::byte* at(const std::byte* array, int part) const {
    return element.at(array, static_cast<std::ptrdiff_t>(partition.start(part)));
  }
  Blocks blocks(const std::byte* array) const { return {array, element, partition}; }
};

void reduce_blocks_directly(Reducer& reducer, const Team& team, const Parts& parts, const std::byte* in,
                            std::byte* out) {
  const std::byte* sum = parts.at(in, team.rank);
  const std::size_t count = parts.partition.count(team.rank);
  for_all_pairs(
      reducer.schedule, team, 1,
      [&](int member) { reducer.send(team[member], parts.at(in, member), parts.partition.count(member)); },
      [&](int member) {
        reducer.fold(team[member], Side::left, sum, out, count);
        sum = out;
      });
  reducer.copy(sum, out, count);
}

void reduce_blocks_by_halving(Reducer& reducer, const Team& team, const Parts& parts, const std::byte* in,
                              std::byte* work, std::byte* out) {
  const std::byte* sums = in;
  for (auto distance = static_cast<int>(std::bit_floor(team.size - 1U)); distance > 0; distance /= 2) {
    const DoublingRound round(team, distance);
    for_unwrapped(team, round.gained, round.blocks, [&](int first, int blocks) {
      reducer.send(round.from, parts.at(sums, first), parts.partition.count(first, blocks));
    });
    for_unwrapped(team, round.held, round.blocks, [&](int first, int blocks) {
      reducer.fold(round.to, Side::left, parts.at(sums, first), distance == 1 ? out : parts.at(work, first),
                   parts.partition.count(first, blocks));
    });
    // The first round is short unless the size is a power of two.
    for_unwrapped(team, team.after(round.held, round.blocks), distance - round.blocks, [&](int first, int blocks) {
      reducer.copy(parts.at(sums, first), parts.at(work, first), parts.partition.count(first, blocks));
    });
    sums = work;
  }
}

// For an operation that commutes: leaves the result for this member's part in `out`. `work()` gives an array like `in`
// to overwrite, which may be `in`; `out` is this member's part of that array, or apart from both.
template <class Work>
void reduce_blocks(Reducer& reducer, const Team& team, const Parts& parts, const std::byte* in, Work work,
                   std::byte* out) {
  if (team.size <= 3 || (team.crowded && tuning::star(team))) {
    reduce_blocks_directly(reducer, team, parts, in, out);
  } else {
    reduce_blocks_by_halving(reducer, team, parts, in, work(), out);
  }
  reducer.schedule.await_all();
}

void reduce_up_tree(Reducer& reducer, const Team& team, const std::byte* in, std::byte* out, std::size_t count,
                    int root) {
  const int top = reducer.element.commutative ? root : 0;
  const Tree tree(team, top, tuning::tree_radix(team, count * reducer.element.size));
  const std::byte* sum = in;
  if (tree.size() > 1) {
    std::byte* const target = team.rank == root ? out : reducer.room(count);
    tree.nearest_first([&](Tree::Child child) {
      reducer.fold(child.peer, reducer.later_side(), sum, target, count);
      sum = target;
    });
  }
  if (!tree.is_root()) {
    reducer.send(tree.parent(), sum, count);
  } else if (top != root) {
    reducer.send(team[root], sum, count);
  } else {
    reducer.copy(sum, out, count);
  }
  reducer.schedule.await_all();
  if (top != root && team.rank == root) {
    reducer.receive(team[top], out, count);
    reducer.schedule.await_all();
  }
}

void reduce_in(Reducer& reducer, const Team& team, const std::byte* in, std::byte* out, std::size_t count, int root) {
  // A few ranks already share the work: the others fill the pipe while the root adds.
  if (team.size <= (team.crowded ? 4 : 2) || !by_blocks(reducer, team, count))
    return reduce_up_tree(reducer, team, in, out, count, root);
  const Partition partition = Partition::balanced(count, team.size);
  const Parts parts{reducer.element, partition};
  const bool is_root = team.rank == root;
  const std::size_t own_count = partition.count(team.rank);
  std::byte* const own = is_root ? parts.at(out, root) : reducer.room(own_count);
  reduce_blocks(
      reducer, team, parts, in, [&] { return is_root ? out : reducer.room(count); }, own);
  gather(reducer.schedule, team, reducer.element.buffer(own, own_count), parts.blocks(out), Lengths::varying, root);
}

// If the size is no power of two, the first members pair up beforehand and one of each pair sits the rounds out.
void allreduce_by_doubling(Reducer& reducer, const Team& team, const std::byte* in, std::byte* out, std::size_t count) {
  const auto players = static_cast<int>(std::bit_floor(static_cast<unsigned>(team.size)));
  const int pairs = team.size - players;
  const bool paired = team.rank < 2 * pairs;
  if (paired && team.rank % 2 == 0) {
    reducer.send(team[team.rank + 1], in, count);
    reducer.schedule.await_all();
    reducer.receive(team[team.rank + 1], out, count);
    reducer.schedule.await_all();
    return;
  }
  const std::byte* sum = in;
  if (paired) {
    reducer.fold(team[team.rank - 1], Side::left, sum, out, count);
    sum = out;
  }
  const int player = paired ? team.rank / 2 : team.rank - pairs;
  for (int distance = 1; distance < players; distance *= 2) {
    const int other = player ^ distance;
    const int peer = team[other < pairs ? 2 * other + 1 : other + pairs];
    reducer.send_and_fold(peer, peer, other < player ? Side::left : Side::right, sum, out, count);
    sum = out;
  }
  if (paired) {
    reducer.send(team[team.rank - 1], out, count);
    reducer.schedule.await_all();
  }
}

// Everyone gets everyone's operand and evaluates a (op) (b (op) (c ...)). Each operand has an array of its own: a type
// may reach past its extent, so that the items behind the caller's would overlap them.
void allreduce_directly(Reducer& reducer, const Team& team, const std::byte* in, std::byte* out, std::size_t count) {
  std::array<std::byte*, tuning::kMostForAllPairs> operands{};
  for_all_pairs(
      reducer.schedule, team, 1, [&](int member) { reducer.send(team[member], in, count); },
      [&](int member) { reducer.receive(team[member], operands[member] = reducer.room(count), count); });
  reducer.copy(in, operands[team.rank] = reducer.room(count), count);
  reducer.schedule.await_all();
  std::byte* const sum = operands[team.size - 1];
  for (int member = team.size - 2; member >= 0; --member) {
    reducer.schedule.reduce({operands[member], sum, member == 0 ? out : sum, count});
  }
}

// Rabenseifner's. `between` gets this member's block of the result before it is passed round.
template <class Between>
void allreduce_by_blocks(Reducer& reducer, const Team& team, const std::byte* in, std::byte* out, std::size_t count,
                         Between between) {
  const Partition partition = Partition::balanced(count, team.size);
  const Parts parts{reducer.element, partition};
  std::byte* const own = parts.at(out, team.rank);
  reduce_blocks(
      reducer, team, parts, in, [&] { return out; }, own);
  between(own, partition.count(team.rank));
  const Blocks blocks = parts.blocks(out);
  allgather(reducer.schedule, team, blocks[team.rank], blocks);
}

void allreduce_in(Reducer& reducer, const Team& team, const std::byte* in, std::byte* out, std::size_t count) {
  if (team.size == 1) return reducer.copy(in, out, count);
  if (by_blocks(reducer, team, count)) {
    return allreduce_by_blocks(reducer, team, in, out, count, [](std::byte*, std::size_t) {});
  }
  if (team.size == 2) {
    const int other = team[1 - team.rank];
    return reducer.send_and_fold(other, other, team.rank == 0 ? Side::right : Side::left, in, out, count);
  }
  if (tuning::all_pairs(team) && team.size * count * reducer.element.size <= tuning::kShortBytes) {
    return allreduce_directly(reducer, team, in, out, count);
  }
  if (!team.crowded) return allreduce_by_doubling(reducer, team, in, out, count);
  reduce_up_tree(reducer, team, in, out, count, 0);
  broadcast(reducer.schedule, team, reducer.element.buffer(out, count), 0);
}

// A scan by the members from `first` on.
void scan_from(Reducer& reducer, const Team& team, int first, const std::byte* in, std::byte* out, std::size_t count) {
  const std::byte* sum = in;
  if (team.crowded || team.size - first <= 3) {  // a chain, which does the least work
    if (team.rank > first) {
      reducer.fold(team[team.rank - 1], Side::left, sum, out, count);
      sum = out;
    }
    if (team.rank + 1 < team.size) reducer.send(team[team.rank + 1], sum, count);
  } else {
    for (int distance = 1; distance < team.size - first; distance *= 2) {
      const int to = distance < team.size - team.rank ? team[team.rank + distance] : Reducer::kNobody;
      if (team.rank - distance >= first) {
        reducer.send_and_fold(to, team[team.rank - distance], Side::left, sum, out, count);
        sum = out;
      } else if (to != Reducer::kNobody) {
        reducer.send(to, sum, count);
      }
    }
  }
  reducer.copy(sum, out, count);
  reducer.schedule.await_all();
}

}  // namespace

void reduce(Reducer& reducer, const Shape& shape, const std::byte* in, std::byte* out, std::size_t count, int root) {
  if (!by_hosts(reducer, shape)) return reduce_in(reducer, shape.all(), in, out, count, root);
  const Shape::Tiers tiers = shape.tiers(root);
  std::byte* const sum = tiers.leading && shape.all().rank != root ? reducer.room(count) : out;
  reduce_in(reducer, shape.host(), in, sum, count, tiers.leader_on_host);
  if (tiers.leading) reduce_in(reducer, tiers.leaders, sum, out, count, tiers.root_among_leaders);
}

void allreduce(Reducer& reducer, const Shape& shape, const std::byte* in, std::byte* out, std::size_t count) {
  if (!by_hosts(reducer, shape)) return allreduce_in(reducer, shape.all(), in, out, count);
  if (shape.even() && by_blocks(reducer, shape.host(), count)) {
    return allreduce_by_blocks(reducer, shape.host(), in, out, count, [&](std::byte* own, std::size_t own_count) {
      allreduce_in(reducer, shape.rail(), own, own, own_count);
    });
  }
  const Shape::Tiers tiers = shape.tiers(0);
  reduce_in(reducer, shape.host(), in, out, count, 0);
  if (tiers.leading) allreduce_in(reducer, tiers.leaders, out, out, count);
  broadcast(reducer.schedule, shape.host(), reducer.element.buffer(out, count), 0);
}

void reduce_scatter(Reducer& reducer, const Shape& shape, const std::byte* in, const Partition& partition,
                    std::byte* out) {
  const Team& team = shape.all();
  const Parts parts{reducer.element, partition};
  const std::size_t total = partition.count(0, team.size);
  const std::size_t own_count = partition.count(team.rank);
  const bool through_root =
      team.crowded && !tuning::all_pairs(team) && total * reducer.element.size <= team.size * tuning::kShortBytes;
  if (!reducer.element.commutative || through_root) {
    std::byte* const sum = team.rank == 0 ? reducer.room(total) : nullptr;
    reduce(reducer, shape, in, sum, total, 0);
    scatter(reducer.schedule, team, parts.blocks(sum), reducer.element.buffer(out, own_count), Lengths::varying, 0);
    return;
  }
  std::byte* const own = in == out ? reducer.room(own_count) : out;
  reduce_blocks(
      reducer, team, parts, in, [&] { return reducer.room(total); }, own);
  reducer.copy(own, out, own_count);
}

void scan(Reducer& reducer, const Team& team, const std::byte* in, std::byte* out, std::size_t count) {
  scan_from(reducer, team, 0, in, out, count);
}

// Every operand moves one rank up, and all but the first rank scan those.
void exclusive_scan(Reducer& reducer, const Team& team, const std::byte* in, std::byte* out, std::size_t count) {
  const bool sends = team.rank + 1 < team.size;
  if (sends && team.rank > 0 && in == out) {
    std::byte* const saved = reducer.room(count);
    reducer.copy(in, saved, count);
    in = saved;
  }
  if (sends) reducer.send(team[team.rank + 1], in, count);
  if (team.rank > 0) {
    reducer.receive(team[team.rank - 1], out, count);
    reducer.schedule.await_receives();
    scan_from(reducer, team, 1, out, out, count);
  }
  reducer.schedule.await_all();
}

}  // namespace belay::mpi::algorithm
