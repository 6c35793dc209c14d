// The patterns of communication from which the algorithms are made. All work for any number of ranks.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

#include "mpi/coll/algorithm/schedule.h"
#include "mpi/coll/algorithm/team.h"
#include "mpi/coll/algorithm/tuning.h"

namespace belay::mpi::algorithm {

// A k-nomial tree, as one member sees it. Places count from the root, and every subtree is a run of places.
class Tree {
 public:
  struct Child {
    int peer;
    int offset;  // from this member's place to the child's
    int size;    // of its subtree
  };

  // `radix` is a power of two.
  Tree(const Team& team, int root, unsigned radix)
      : team_(team), place_(team.before(team.rank, root)), digit_bits_(std::countr_zero(radix)) {
    while (span_ < team.size && (place_ & ((span_ << digit_bits_) - 1)) == 0) span_ <<= digit_bits_;
  }

  bool is_root() const { return place_ == 0; }
  int parent() const {
    return team_[team_.before(team_.rank, static_cast<int>(place_ & ((span_ << digit_bits_) - 1)))];
  }
  // This member and all below it.
  int size() const { return static_cast<int>(std::min<std::int64_t>(span_, team_.size - place_)); }

  template <class Visit>
  void nearest_first(Visit visit) const {
    for (std::int64_t step = 1; step < size(); step <<= digit_bits_) visit_level(step, visit);
  }
  template <class Visit>
  void largest_first(Visit visit) const {
    for (std::int64_t step = span_ >> digit_bits_; step > 0; step >>= digit_bits_) visit_level(step, visit);
  }

 private:
  template <class Visit>
  void visit_level(std::int64_t step, Visit& visit) const {
    const std::int64_t end = std::min<std::int64_t>(step << digit_bits_, size());
    for (std::int64_t offset = step; offset < end; offset += step) {
      visit(Child{team_[team_.after(team_.rank, static_cast<int>(offset))], static_cast<int>(offset),
                  static_cast<int>(std::min(step, size() - offset))});
    }
  }

  const Team& team_;
  int place_;
  int digit_bits_;
  std::int64_t span_ = 1;
};

// A round in which every member doubles the run of blocks that it holds, starting from its own: recursive doubling if
// the size is a power of two, else Bruck's rotation, whose runs may wrap round. Played backwards it scatters a sum.
struct DoublingRound {
  int to, from;  // peers
  int held;      // the first block that goes to `to`
  int gained;    // the first that comes from `from`
  int blocks;

  // `distance` is a power of two below the team's size.
  DoublingRound(const Team& team, int distance) : blocks(std::min(distance, team.size - distance)) {
    if (std::has_single_bit(static_cast<unsigned>(team.size))) {
      to = from = team[team.rank ^ distance];
      held = team.rank & -distance;
      gained = held ^ distance;
    } else {
      held = team.rank;
      gained = team.after(held, distance);
      to = team[team.before(held, distance)];
      from = team[gained];
    }
  }
};

// Visits a run of blocks that may wrap round as one or two that do not.
template <class Visit>
void for_unwrapped(const Team& team, int first, int blocks, Visit visit) {
  const int before_end = std::min(blocks, team.size - first);
  visit(first, before_end);
  if (before_end < blocks) visit(0, blocks - before_end);
}

// Everyone with everyone: round k pairs a member with those k places after and before it, so that nobody is everybody's
// target at once. `send` and `receive` take a member. A window of rounds is in flight at a time, and the last one is
// left to be awaited.
template <class Send, class Receive>
void for_all_pairs(Schedule& schedule, const Team& team, int first_round, Send send, Receive receive) {
  for (int start = first_round; start < team.size; start += tuning::kWindowPeers) {
    if (start != first_round) schedule.await_all();
    const int end = std::min(team.size, start + tuning::kWindowPeers);
    for (int round = start; round < end; ++round) send(team.after(team.rank, round));
    for (int round = start; round < end; ++round) receive(team.before(team.rank, round));
  }
}

}  // namespace belay::mpi::algorithm
