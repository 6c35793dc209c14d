// The coordinator's view of the recovery groups: the image to which each would go back, and which are on their way.
#pragma once

#include <map>
#include <set>

#include "runtime/protocol/messages.h"

namespace belay::runtime {

// The group of each rank, numbered from 0; empty unless messages are logged.
std::vector<int> form_groups(Recovery recovery, const launch::Placement& placement);
launch::Together members_of_groups(const std::vector<int>& groups);

class Groups {
 public:
  explicit Groups(const std::vector<int>& groups) : group_of_(groups), members_(members_of_groups(groups)) {}

  int count() const { return static_cast<int>(members_.size()); }
  const Ranks& members(int group) const { return members_.at(group); }
  const Ranks& mates_of(int rank) const { return members_.at(group_of_.at(rank)); }

  // The whole job starts, from `anchor` or afresh.
  void restart(CheckpointId anchor);
  void committed(const Ranks& ranks, CheckpointId id);

  void lose(int rank);
  bool any_down() const { return !down_.empty(); }
  Ranks down() const;
  Ranks survivors() const;
  // The images of the groups that are down.
  Sources sources() const;

  // The ranks that are down are about to be attached, and then have been.
  void begin_replay();
  void restored() { down_.clear(); }
  void replayed(int rank) { replaying_.erase(rank); }
  void stall(int rank, bool stalled);
  bool replaying() const { return !replaying_.empty(); }
  bool all_stalled() const;
  // Whether the rank is down or replaying.
  bool returning(int rank) const {
    return replaying_.contains(rank) || (any_down() && down_.contains(group_of_.at(rank)));
  }

 private:
  std::vector<int> group_of_;
  launch::Together members_;
  std::vector<CheckpointId> images_;
  std::set<int> down_;             // groups
  std::map<int, bool> replaying_;  // ranks, and whether they are stalled
};

}  // namespace belay::runtime
