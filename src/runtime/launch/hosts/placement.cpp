#include "runtime/launch/hosts/placement.h"

#include <algorithm>
#include <climits>
#include <numeric>
#include <utility>

#include "base/error.h"

namespace belay::launch {
namespace {

// For each rank, the lowest rank with which it must share a host.
std::vector<int> leaders_of(int ranks, const Together& together) {
  std::vector<int> leader(ranks);
  std::iota(leader.begin(), leader.end(), 0);
  const auto find = [&](int rank) {
    while (leader[rank] != rank) rank = leader[rank] = leader[leader[rank]];
    return rank;
  };
  for (const std::vector<int>& set : together) {
    for (const int rank : set) {
      if (rank < 0 || rank >= ranks) fail("rank {} is said to share memory, but the job has {} ranks", rank, ranks);
      const int first = find(set.front());
      const int second = find(rank);
      leader[std::max(first, second)] = std::min(first, second);
    }
  }
  for (int rank = 0; rank < ranks; ++rank) leader[rank] = leader[leader[rank]];
  return leader;
}

}  // namespace

int total_slots(const std::vector<Host>& hosts, int per_host) {
  long total = 0;
  for (const Host& host : hosts) total += per_host > 0 ? per_host : host.slots;
  return static_cast<int>(std::min<long>(total, INT_MAX));
}

void check_rank_count(long ranks) {
  if (ranks > kMostRanks) fail("{} ranks are more than the limit of {}; ask for fewer with -n", ranks, kMostRanks);
}

void check_crowding(const std::vector<Host>& hosts, const Placement& placement) {
  std::vector<int> load(hosts.size());
  for (const int host : placement) ++load[host];
  const auto most = std::max_element(load.begin(), load.end());
  if (*most <= kMostRanksOnHost) return;
  fail("{} would get {} ranks, and the limit for one host is {}; ask for fewer with -n, or name more hosts",
       hosts[most - load.begin()].name, *most, kMostRanksOnHost);
}

Placement place(const std::vector<Host>& hosts, int ranks, int per_host, const Together& together) {
  BELAY_ASSERT(!hosts.empty());
  const std::vector<int> leader = leaders_of(ranks, together);
  std::vector<int> followers(ranks);
  for (const int first : leader) ++followers[first];

  Placement placement(ranks);
  int host = 0;
  int taken = 0;
  for (int rank = 0; rank < ranks; ++rank) {
    if (leader[rank] != rank) {
      placement[rank] = placement[leader[rank]];
      continue;
    }
    if (taken > 0 && taken + followers[rank] > (per_host > 0 ? per_host : hosts[host].slots)) {
      host = (host + 1) % static_cast<int>(hosts.size());
      taken = 0;
    }
    placement[rank] = host;
    taken += followers[rank];
  }
  return placement;
}

Placement replace_hosts(const std::vector<Host>& hosts, Placement placement, const std::vector<int>& lost) {
  std::vector<long> load(hosts.size());
  for (const int host : placement) ++load[host];
  std::vector<bool> is_lost(hosts.size());
  for (const int host : lost) is_lost[host] = true;

  std::vector<int> successor(hosts.size());
  std::iota(successor.begin(), successor.end(), 0);
  for (const int gone : lost) {
    if (load[gone] == 0) continue;
    int best = -1;
    for (int host = 0; host < static_cast<int>(hosts.size()); ++host) {
      if (is_lost[host]) continue;
      if (best < 0 || load[host] * hosts[best].slots < load[best] * hosts[host].slots) best = host;
    }
    if (best < 0) fail("every host of the job is lost; restart it on others with --hostfile");
    successor[gone] = best;
    load[best] += std::exchange(load[gone], 0);
  }
  for (int& host : placement) host = successor[host];
  return placement;
}

}  // namespace belay::launch
