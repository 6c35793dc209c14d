#include "runtime/coordinator/archive.h"

#include <algorithm>

#include "base/error.h"
#include "base/path.h"
#include "snapshot/rollback/restore.h"

namespace belay::runtime {

Archive::Archive(io::Loop& loop, Holdings holdings, CheckpointId from)
    : folder_(std::move(holdings.folder)),
      lock_(std::move(holdings.lock)),
      run_(std::move(holdings.run)),
      worker_(loop) {
  if (!exists()) return;
  for (const CheckpointId id : store::checkpoint_ids(folder_)) next_id_ = id + 1;
  for (store::Checkpoint& checkpoint : holdings.checkpoints) {
    if (!checkpoint.manifest || checkpoint.manifest->run != run_) continue;
    whole_.insert(checkpoint.id);
    if (checkpoint.id <= from) usable_.emplace(checkpoint.id, std::move(*checkpoint.manifest));
  }
}

bool Archive::make() {
  if (exists()) return false;
  store::make_job_folder(folder_);
  made_ = true;
  lock_.emplace(folder_);
  return true;
}

void Archive::remove_if_unused() {
  if (made_ && whole_.empty()) worker_.submit([folder = folder_] { remove_tree(folder); });
}

const std::string& Archive::locate() {
  const std::string found = lock_.value().path();
  if (found.empty()) fail("the job's folder {} has been removed", folder_);
  return folder_ = found;
}

CheckpointId Archive::begin() {
  store::prepare_checkpoint(locate(), next_id_);
  return next_id_++;
}

void Archive::commit(store::Manifest manifest, const Ranks& ranks, io::Action before, Services::Done done) {
  manifest.run = run_;
  manifest.folder = folder_;
  auto shared = std::make_shared<store::Manifest>(std::move(manifest));
  const auto write = [shared, whole = ranks.empty(), before = std::move(before)] {
    if (!whole) return;
    before();
    store::commit_checkpoint(shared->folder, *shared);
  };
  worker_.submit(write, [this, shared, ranks, done = std::move(done)](const std::string& error) {
    for (const int rank : error.empty() ? ranks : Ranks{}) groups_[rank] = shared;
    if (error.empty() && ranks.empty()) {
      groups_.clear();
      whole_.insert(shared->id);
      usable_[shared->id] = *shared;
    }
    done(error);
  });
}

const store::Manifest& Archive::manifest(CheckpointId id) const {
  for (const auto& entry : groups_) {
    if (entry.second->id == id) return *entry.second;
  }
  return usable_.at(id);
}

// Images on the hosts' own disks may have failed to reach the folder. The newest checkpoint's are known to be there.
void Archive::reject_incomplete() try {
  std::vector<CheckpointId> incomplete;
  for (auto each = usable_.upper_bound(complete_up_to_); each != usable_.end() && each->first != newest(); ++each) {
    const auto is_image = [](const std::string& name) { return name.starts_with(store::kImagePrefix); };
    const auto images = std::ranges::count_if(list_folder(store::checkpoint_path(folder_, each->first)), is_image);
    if (images < std::ssize(each->second.ranks)) incomplete.push_back(each->first);
  }
  for (const CheckpointId id : incomplete) reject(id);
  complete_up_to_ = newest();
} catch (const Failure&) {
  return;  // They are looked at again after the next commit.
}

void Archive::prune(int keep, io::Action then) {
  if (groups_.empty()) reject_incomplete();
  // A group's checkpoint replaces none of the whole job's, and the oldest of those may be the anchor in use.
  while (groups_.empty() && std::ssize(whole_) > keep) {
    usable_.erase(*whole_.begin());
    whole_.erase(whole_.begin());
  }
  std::set<CheckpointId> kept = whole_;
  for (const auto& entry : groups_) kept.insert(entry.second->id);
  const auto remove = [this, folder = folder_, kept] {
    store::remove_checkpoints_except(folder, kept);
    snapshot::rollback::prune(folder, kept);
    // Looking for unused objects reads every image's index, so it waits until there are new ones.
    if (list_folder(store::objects_path(folder)).size() <= objects_) return;
    store::remove_unused_objects(folder);
    objects_ = list_folder(store::objects_path(folder)).size();
  };
  // What could not be removed now goes after the next commit.
  worker_.submit(remove, [then = std::move(then)](const std::string&) { then(); });
}

void Archive::discard(CheckpointId id) {
  worker_.submit([folder = folder_, id] { store::remove_checkpoint(folder, id); });
}

void Archive::reject(CheckpointId id) {
  usable_.erase(id);
  whole_.erase(id);
}

}  // namespace belay::runtime
