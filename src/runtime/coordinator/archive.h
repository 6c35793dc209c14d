// The coordinator's side of the job's folder: which checkpoints there are, committing new ones and dropping old ones.
#pragma once

#include <map>
#include <optional>
#include <set>

#include "runtime/io/loop.h"
#include "runtime/protocol/services.h"
#include "store/folder.h"
#include "store/manifest.h"

namespace belay::runtime {

// A job's folder as a launcher finds it.
struct Holdings {
  std::string folder;
  std::optional<store::FolderLock> lock;  // none for a folder that is made at the first checkpoint
  std::string run;
  std::vector<store::Checkpoint> checkpoints;
};

class Archive {
 public:
  // Checkpoints after `from` belong to a course that the job is now leaving, so it never goes back to them.
  Archive(io::Loop& loop, Holdings holdings, CheckpointId from);

  bool exists() const { return lock_.has_value(); }
  const std::string& folder() const { return folder_; }
  // As folder(), after looking whether it has been moved. Throws a Failure if it has been removed.
  const std::string& locate();
  const std::string& run() const { return run_; }
  // Returns whether it had to be made.
  bool make();
  void announce() { lock_.value().announce(); }
  // Removes a folder that was made for a checkpoint which failed.
  void remove_if_unused();

  CheckpointId next_id() const { return next_id_; }
  // Makes the folder of a new checkpoint.
  CheckpointId begin();
  // `ranks` is empty for the whole job. A group's checkpoint has entries for its ranks only, and is not stored.
  // `before` runs first, in the worker, for one that is stored; if it throws, there is no commit.
  void commit(store::Manifest manifest, const Ranks& ranks, io::Action before, Services::Done done);
  // Keeps the newest `keep` checkpoints of the whole job, and each group's since the last of those.
  void prune(int keep, io::Action then);
  void discard(CheckpointId id);
  void reject(CheckpointId id);
  void forget_groups() { groups_.clear(); }

  CheckpointId newest() const { return usable_.empty() ? kNoCheckpoint : usable_.rbegin()->first; }
  const store::Manifest& manifest(CheckpointId id) const;
  // Those to which the job can go back.
  const std::map<CheckpointId, store::Manifest>& usable() const { return usable_; }

  io::Worker& worker() { return worker_; }

 private:
  void reject_incomplete();

  std::string folder_;
  std::optional<store::FolderLock> lock_;
  std::string run_;
  bool made_ = false;
  CheckpointId next_id_ = 1;
  CheckpointId complete_up_to_ = kNoCheckpoint;
  std::map<CheckpointId, store::Manifest> usable_;
  std::set<CheckpointId> whole_;                                  // those, and the ones of the course that was left
  std::map<int, std::shared_ptr<const store::Manifest>> groups_;  // by rank
  std::size_t objects_ = 0;  // how many there were when the unused ones were last removed
  io::Worker worker_;
};

}  // namespace belay::runtime
