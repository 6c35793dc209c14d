// The life of the stage: the folder in --local-dir that holds a job's images on one host. It is removed once its daemon
// has ended, however that ends, unless it may hold the only copy of an image. Every launcher of a job uses the same
// stage, and hosts may share a disk, so each daemon that uses one holds a shared lock on it.
#pragma once

#include <string>

#include "base/fd.h"
#include "runtime/protocol/messages.h"

namespace belay::runtime {

// Makes the stage if need be, and returns the lock. Throws a Failure, also if it is in use by a job that runs from a
// copy of `folder`.
Fd occupy_stage(const std::string& stage, const std::string& folder);

Ranks staged_ranks(const std::string& stage, CheckpointId id);

// What it takes to remove a stage. It is kept in memory that a daemon shares with its keeper.
class StageRecord {
 public:
  struct Entry {
    std::string stage;
    std::string folder;    // the job's
    bool settled = false;  // the launcher will commit no more
    BELAY_FIELDS(stage, folder, settled)
  };

  StageRecord();

  void write(const Entry& entry) const;
  // For whichever of the two outlives the ranks.
  void remove_stage() const;

 private:
  Fd memory_;
};

}  // namespace belay::runtime
