#include "runtime/daemon/stage.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "base/error.h"
#include "base/path.h"
#include "base/trust.h"
#include "control/codec.h"
#include "control/socket.h"
#include "runtime/daemon/segments.h"
#include "store/folder.h"
#include "store/manifest.h"

namespace belay::runtime {
namespace {

bool is_needed(const StageRecord::Entry& entry, CheckpointId id) {
  const std::string& folder = entry.folder;
  // Unless the launcher has said that it is done, it may be committing; and the job's folder may have moved.
  const bool may_count = entry.settled ? store::is_committed(folder, id)
                                       : is_folder(store::checkpoint_path(folder, id)) || !store::is_job_folder(folder);
  return may_count && std::ranges::any_of(staged_ranks(entry.stage, id),
                                          [&](int rank) { return !is_folder(store::image_path(folder, id, rank)); });
}

// Each job locks one byte, whose place follows from its folder, and so can tell its own daemons from others.
bool is_for_job_alone(const Fd& stage, const std::string& folder) {
  const auto place = static_cast<off_t>(std::hash<std::string>()(folder) >> 2) + 1;
  struct flock own {
    .l_type = F_RDLCK, .l_start = place, .l_len = 1
  };
  fcntl(stage.get(), F_OFD_SETLK, &own);
  const auto is_free = [&](off_t start, off_t length) {
    struct flock probe {
      .l_type = F_WRLCK, .l_start = start, .l_len = length
    };
    return fcntl(stage.get(), F_OFD_GETLK, &probe) != 0 || probe.l_type == F_UNLCK;
  };
  return is_free(0, place) && is_free(place + 1, 0);
}

bool has_path(const Fd& file, const std::string& path) {
  struct stat held {};
  struct stat named {};
  return fstat(file.get(), &held) == 0 && stat(path.c_str(), &named) == 0 && held.st_ino == named.st_ino;
}

}  // namespace

Fd occupy_stage(const std::string& stage, const std::string& folder) {
  // An earlier daemon's keeper may be removing it.
  for (;;) {
    refuse_planted_path(stage);
    make_private_folder(stage);
    Fd lock(open(stage.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    if (!lock && errno != ENOENT) fail_errno("cannot open {}", stage);
    TEMP_FAILURE_RETRY(flock(lock.get(), LOCK_SH));
    if (!has_path(lock, stage)) continue;
    check_own_tree(stage);
    if (!is_for_job_alone(lock, folder))
      fail("{} is in use by a copy of this job; give this one another --local-dir", stage);
    return lock;
  }
}

Ranks staged_ranks(const std::string& stage, CheckpointId id) {
  Ranks ranks;
  for (const std::string& name : list_folder(store::checkpoint_path(stage, id))) {
    if (name.starts_with(store::kImagePrefix)) ranks.push_back(std::atoi(name.c_str() + store::kImagePrefix.size()));
  }
  return ranks;
}

StageRecord::StageRecord() : memory_(make_segment(0)) {}

void StageRecord::write(const Entry& entry) const {
  lseek(memory_.get(), 0, SEEK_SET);
  write_all(memory_.get(), control::frame(control::encode(entry)), "a file in memory");
}

void StageRecord::remove_stage() const {
  lseek(memory_.get(), 0, SEEK_SET);
  const std::string bytes = read_all(memory_.get(), "a file in memory");
  if (bytes.empty()) return;
  const auto entry =
      control::decode<Entry>(bytes.substr(control::kFrameHeaderBytes, control::frame_length(bytes.data())));
  const Fd lock(open(entry.stage.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
  if (!lock || (flock(lock.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)) return;
  const auto needed = [&](CheckpointId id) { return is_needed(entry, id); };
  if (std::ranges::none_of(store::checkpoint_ids(entry.stage), needed)) remove_tree(entry.stage);
}

}  // namespace belay::runtime
