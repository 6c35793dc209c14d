#include "mpi/coll/algorithm/team.h"

#include <algorithm>

namespace belay::mpi::algorithm {
namespace {

Team listed_team(const std::vector<int>& members, int rank) {
  return {.size = static_cast<int>(members.size()), .rank = rank, .members = members.data()};
}

// Numbers the hosts from 0 in the order of their first ranks.
std::vector<int> renumbered(std::span<const int> hosts) {
  std::vector<int> number(*std::max_element(hosts.begin(), hosts.end()) + 1, -1);
  std::vector<int> result;
  result.reserve(hosts.size());
  int next = 0;
  for (const int host : hosts) {
    if (number[host] < 0) number[host] = next++;
    result.push_back(number[host]);
  }
  return result;
}

}  // namespace

Shape::Shape(int size, int rank, int first_peer, bool crowded)
    : all_{.size = size, .rank = rank, .one_host = true, .crowded = crowded, .first = first_peer} {}

Shape::Shape(std::span<const int> hosts, int rank, int first_peer, bool crowded)
    : Shape(static_cast<int>(hosts.size()), rank, first_peer, crowded) {
  std::vector<int> host_of = renumbered(hosts);
  const int host_count = *std::max_element(host_of.begin(), host_of.end()) + 1;
  if (host_count == 1) return;
  all_.one_host = all_.crowded = false;
  if (host_count == all_.size) return;

  host_of_ = std::move(host_of);
  in_order_ = std::is_sorted(host_of_.begin(), host_of_.end());
  const int own_host = host_of_[rank];
  const auto own_place = static_cast<int>(std::count(host_of_.begin(), host_of_.begin() + rank, own_host));
  std::vector<int> ranks_on(host_count);
  rail_members_.resize(host_count);
  for (int other = 0; other < all_.size; ++other) {
    const int host = host_of_[other];
    const int place = ranks_on[host]++;
    if (place == 0) leader_members_.push_back(all_[other]);
    if (place == own_place) rail_members_[host] = all_[other];
    if (host == own_host) host_members_.push_back(all_[other]);
  }
  if (std::count(ranks_on.begin(), ranks_on.end(), ranks_on[0]) != host_count) rail_members_.clear();

  host_ = listed_team(host_members_, own_place);
  host_.one_host = true;
  host_.crowded = crowded;
  leaders_ = listed_team(leader_members_, own_host);
  rail_ = listed_team(rail_members_, own_host);
}

int Shape::first_rank_on(int host) const { return host < leaders_.size ? leaders_[host] - all_.first : all_.size; }

Shape::Tiers Shape::tiers(int root) const {
  Tiers tiers{leaders_, host_of_[root], 0, false};
  tiers.leaders.replaced = tiers.root_among_leaders;
  tiers.leaders.stand_in = all_[root];
  if (tiers.root_among_leaders == leaders_.rank) {
    const auto place = std::lower_bound(host_members_.begin(), host_members_.end(), all_[root]);
    tiers.leader_on_host = static_cast<int>(place - host_members_.begin());
  }
  tiers.leading = host_.rank == tiers.leader_on_host;
  return tiers;
}

}  // namespace belay::mpi::algorithm
