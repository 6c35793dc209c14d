#include "store/manifest.h"

#include <unistd.h>

#include <algorithm>
#include <charconv>

#include "base/fault_point.h"
#include "base/path.h"
#include "control/codec.h"
#include "store/folder.h"
#include "store/image/image.h"
#include "store/record.h"

namespace belay::store {
namespace {

std::string manifest_path(const std::string& folder, std::uint64_t id) {
  return checkpoint_path(folder, id) + "/manifest";
}

}  // namespace

std::uint64_t Manifest::bytes() const {
  std::uint64_t total = 0;
  for (const RankEntry& rank : ranks) total += rank.bytes;
  return total;
}

std::vector<Checkpoint> list_checkpoints(const std::string& folder) {
  std::vector<Checkpoint> found;
  for (const std::uint64_t id : checkpoint_ids(folder)) {
    const std::string path = manifest_path(folder, id);
    try {
      auto manifest = control::decode<Manifest>(unseal(read_record(path), path));
      if (manifest.id != id) fail("{} is that of checkpoint {}", path, manifest.id);
      found.push_back({id, std::move(manifest)});
    } catch (const TooNew&) {
      throw;
    } catch (const Failure& failure) {
      if (path_exists(path)) found.push_back({id, std::nullopt, failure.what()});
    }
  }
  return found;
}

bool is_committed(const std::string& folder, std::uint64_t id) { return path_exists(manifest_path(folder, id)); }

std::vector<std::uint64_t> checkpoint_ids(const std::string& folder) {
  std::vector<std::uint64_t> ids;
  for (const std::string& name : list_folder(checkpoints_path(folder))) {
    std::uint64_t id = 0;
    std::from_chars(name.data(), name.data() + name.size(), id);
    if (id != 0 && name == std::to_string(id)) ids.push_back(id);
  }
  std::sort(ids.begin(), ids.end());
  return ids;
}

void prepare_checkpoint(const std::string& folder, std::uint64_t id) {
  fault_point("checkpoint-prepare");
  make_private_folder(objects_path(folder));
  make_private_folder(checkpoint_path(folder, id));
}

void commit_checkpoint(const std::string& folder, const Manifest& manifest) {
  fault_point("commit-sync");
  // A name is durable only when every folder above it is.
  for (const std::string& path : {checkpoint_path(folder, manifest.id), checkpoints_path(folder), folder})
    sync_path(path);
  fault_point("commit-manifest");
  try {
    replace_file(manifest_path(folder, manifest.id), seal(control::encode(manifest)), Durable::kYes);
    fault_point("commit-renamed");
  } catch (const Failure&) {
    unlink(manifest_path(folder, manifest.id).c_str());
    throw;
  }
}

void remove_checkpoint(const std::string& folder, std::uint64_t id) {
  if (is_committed(folder, id)) {
    fault_point("prune-manifest");
    if (unlink(manifest_path(folder, id).c_str()) != 0) fail_errno("cannot remove {}", manifest_path(folder, id));
    fault_point("prune-images");
  }
  remove_tree(checkpoint_path(folder, id));
}

void remove_checkpoints_except(const std::string& folder, const std::set<std::uint64_t>& kept) {
  for (const std::uint64_t id : checkpoint_ids(folder)) {
    if (!kept.contains(id)) remove_checkpoint(folder, id);
  }
}

void remove_unused_objects(const std::string& folder) {
  std::set<std::string> used;
  for (const std::uint64_t id : checkpoint_ids(folder)) {
    for (const std::string& name : list_folder(checkpoint_path(folder, id))) {
      if (!name.starts_with(kImagePrefix)) continue;
      const image::Summary summary = image::summarize(checkpoint_path(folder, id) + "/" + name);
      used.insert(summary.objects.begin(), summary.objects.end());
    }
  }
  fault_point("prune-objects");
  for (const std::string& name : list_folder(objects_path(folder))) {
    if (!used.contains(name)) remove_tree(objects_path(folder) + "/" + name);
  }
}

}  // namespace belay::store
