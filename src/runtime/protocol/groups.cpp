#include "runtime/protocol/groups.h"

#include <algorithm>
#include <numeric>

namespace belay::runtime {

std::vector<int> form_groups(Recovery recovery, const launch::Placement& placement) {
  if (recovery == Recovery::kNode) return number_hosts(placement);
  std::vector<int> groups(recovery == Recovery::kRank ? placement.size() : 0);
  std::iota(groups.begin(), groups.end(), 0);
  return groups;
}

launch::Together members_of_groups(const std::vector<int>& groups) {
  launch::Together members;
  for (int rank = 0; rank < std::ssize(groups); ++rank) {
    members.resize(std::max<std::size_t>(members.size(), groups[rank] + 1));
    members[groups[rank]].push_back(rank);
  }
  return members;
}

void Groups::restart(CheckpointId anchor) {
  images_.assign(members_.size(), anchor);
  down_.clear();
  replaying_.clear();
}

void Groups::committed(const Ranks& ranks, CheckpointId id) {
  if (ranks.empty()) return images_.assign(members_.size(), id);
  for (const int rank : ranks) images_.at(group_of_.at(rank)) = id;
}

void Groups::lose(int rank) {
  down_.insert(group_of_.at(rank));
  for (const int mate : mates_of(rank)) replaying_.erase(mate);
}

Ranks Groups::down() const {
  Ranks ranks;
  for (const int group : down_) ranks.insert(ranks.end(), members_[group].begin(), members_[group].end());
  std::sort(ranks.begin(), ranks.end());
  return ranks;
}

Ranks Groups::survivors() const {
  Ranks ranks;
  for (int rank = 0; rank < std::ssize(group_of_); ++rank) {
    if (!down_.contains(group_of_[rank])) ranks.push_back(rank);
  }
  return ranks;
}

Sources Groups::sources() const {
  Sources sources;
  for (const int rank : down()) sources[images_.at(group_of_[rank])].push_back(rank);
  return sources;
}

void Groups::begin_replay() {
  for (auto& entry : replaying_) entry.second = false;
  for (const int rank : down()) replaying_[rank] = false;
}

void Groups::stall(int rank, bool stalled) {
  if (replaying_.contains(rank)) replaying_[rank] = stalled;
}

bool Groups::all_stalled() const {
  return replaying() &&
         std::all_of(replaying_.begin(), replaying_.end(), [](const auto& entry) { return entry.second; });
}

}  // namespace belay::runtime
