// Who takes part in an algorithm, and where they ran when the job first started. That first layout, never the present
// one, chooses the algorithm, so a sum keeps its order across restarts.
#pragma once

#include <span>
#include <vector>

namespace belay::mpi::algorithm {

// Some peers of a schedule, numbered from 0.
struct Team {
  int size = 0;
  int rank = 0;
  bool one_host = false;
  // They take turns on one host's cores, so every round of messages costs a context switch for each of them.
  bool crowded = false;

  int first = 0;  // the members are peers in a row from here, unless they are listed
  const int* members = nullptr;
  int replaced = -1;  // the one member for whom `stand_in` acts
  int stand_in = 0;

  int operator[](int member) const {
    if (member == replaced) return stand_in;
    return members ? members[member] : first + member;
  }
  // For a distance of at most `size`.
  int after(int member, int distance) const {
    return distance < size - member ? member + distance : distance - (size - member);
  }
  int before(int member, int distance) const { return after(member, size - distance); }
};

// A group of ranks and its division into hosts, as one of them sees it.
class Shape {
 public:
  // For ranks on one host. They are the schedule's peers from `first_peer` on.
  Shape(int size, int rank, int first_peer, bool crowded);
  // `hosts` has a number for each rank.
  Shape(std::span<const int> hosts, int rank, int first_peer, bool crowded);
  Shape(const Shape&) = delete;

  const Team& all() const { return all_; }
  // There are several hosts, and one of them has several ranks. The rest of this class is for that case.
  bool tiered() const { return !host_of_.empty(); }
  // Each host's ranks are in a row, so a reduction by hosts keeps their order.
  bool in_order() const { return in_order_; }
  // Every host has as many ranks.
  bool even() const { return !rail_members_.empty(); }

  const Team& host() const { return host_; }
  // For an even shape: the ranks that have this one's place on their hosts.
  const Team& rail() const { return rail_; }
  // With in_order(): the first rank of a host, or the number of ranks for one past the last.
  int first_rank_on(int host) const;

  // The two steps between a root and everybody. The root leads its host, and the first rank leads any other.
  struct Tiers {
    Team leaders;
    int root_among_leaders;
    int leader_on_host;
    bool leading;
  };
  Tiers tiers(int root) const;

 private:
  Team all_, host_, leaders_, rail_;
  bool in_order_ = true;
  std::vector<int> host_of_;
  std::vector<int> host_members_, leader_members_, rail_members_;
};

}  // namespace belay::mpi::algorithm
