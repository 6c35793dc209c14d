#include "runtime/coordinator/archive.h"

#include "base/error.h"
#include "base/path.h"

namespace belay::runtime {

Archive::Archive(io::Loop& loop, Holdings holdings, CheckpointId from)
    : folder_(std::move(holdings.folder)), lock_(std::move(holdings.lock)), run_(std::move(holdings.run)), worker_(loop) {
  if (!exists()) return;
  next_id_ = store::next_checkpoint_id(folder_);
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

void Archive::commit(store::Manifest manifest, int keep, Services::Done done) {
  manifest.run = run_;
  manifest.folder = folder_;
  auto shared = std::make_shared<store::Manifest>(std::move(manifest));
  worker_.submit([shared] { store::commit_checkpoint(shared->folder, *shared); },
                 [this, shared, keep, done = std::move(done)](const std::string& error) {
                   if (!error.empty()) return done(error);
                   whole_.insert(shared->id);
                   usable_.emplace(shared->id, std::move(*shared));
                   prune(keep, [done] { done(""); });
                 });
}

void Archive::prune(int keep, io::Action then) {
  while (std::ssize(whole_) > keep) {
    usable_.erase(*whole_.begin());
    whole_.erase(whole_.begin());
  }
  const auto remove = [this, folder = folder_, kept = whole_] {
    store::remove_checkpoints_except(folder, kept);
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

void Archive::newest(std::function<void(CheckpointId)> then) {
  // Twice through the queue, since a commit that is in it adds its pruning behind.
  const auto answer = [this, then = std::move(then)](const std::string&) {
    then(usable_.empty() ? kNoCheckpoint : usable_.rbegin()->first);
  };
  worker_.submit([] {}, [this, answer](const std::string&) { worker_.submit([] {}, answer); });
}

}  // namespace belay::runtime
