#include "runtime/pmi/scratch.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>

#include "base/error.h"
#include "base/path.h"
#include "guest/litter.h"

namespace belay::runtime::pmi {
namespace {

std::string scratch_prefix() { return fmt::format("{}belay-backend-{}-", guest::kSharedMemoryFolder, geteuid()); }

Fd open_folder(const std::string& path) {
  return Fd(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
}

bool is_ours(const std::string& path, mode_t kind) {
  struct stat facts {};
  return lstat(path.c_str(), &facts) == 0 && (facts.st_mode & S_IFMT) == kind && facts.st_uid == geteuid();
}

// Libraries mark a segment for removal as soon as they have attached it, so only one that was being made is left.
void remove_orphaned_segments(pid_t maker) {
  shm_info summary{};
  const int last_index = shmctl(0, SHM_INFO, reinterpret_cast<shmid_ds*>(&summary));
  for (int index = 0; index <= last_index; ++index) {
    shmid_ds facts{};
    const int segment = shmctl(index, SHM_STAT, &facts);
    const bool is_makers = segment >= 0 && facts.shm_cpid == maker && facts.shm_perm.cuid == geteuid();
    if (is_makers && facts.shm_perm.__key == IPC_PRIVATE && facts.shm_nattch == 0) shmctl(segment, IPC_RMID, nullptr);
  }
}

void clear_scratch(const std::string& folder) {
  for (const std::string& name : list_folder(folder)) {
    if (!is_ours(fmt::format("{}/{}", folder, name), S_IFLNK)) continue;
    const std::string file = std::string(guest::kSharedMemoryFolder) + name;
    if (name.starts_with(guest::kSegmentMakerPrefix)) {
      remove_orphaned_segments(std::atoi(name.c_str() + guest::kSegmentMakerPrefix.size()));
    } else if (is_ours(file, S_IFREG)) {
      unlink(file.c_str());
    }
  }
  remove_tree(folder);
}

}  // namespace

bool is_scratch(const std::string& path) { return path.starts_with(scratch_prefix()) && is_ours(path, S_IFDIR); }

void clear_if_abandoned(const std::string& folder, Wait wait) {
  const Fd lock = open_folder(folder);
  if (flock(lock.get(), wait == Wait::kYes ? LOCK_EX : LOCK_EX | LOCK_NB) == 0) clear_scratch(folder);
}

Scratch::Scratch(const std::string& helpers) {
  const std::string root(guest::kSharedMemoryFolder);
  for (const std::string& name : list_folder(root)) {
    if (is_scratch(root + name)) clear_if_abandoned(root + name, Wait::kNo);
  }
  // Until it is locked, the new folder looks abandoned to another job.
  do {
    path_ = scratch_prefix() + "XXXXXX";
    if (mkdtemp(path_.data()) == nullptr) fail_errno("cannot make a folder for the MPI library in {}", root);
    lock_ = open_folder(path_);
    if (!lock_ && errno != ENOENT) fail_errno("cannot open {}", path_);
    TEMP_FAILURE_RETRY(flock(lock_.get(), LOCK_SH));
  } while (!path_exists(path_));
  try {
    sweeper_.emplace(std::vector{helpers + "/belay-sweep", path_}, std::vector<std::string>{}, -1, -1);
  } catch (const Failure&) {
    remove_tree(path_);
    throw;
  }
}

Scratch::~Scratch() {
  try {
    clear_scratch(path_);
  } catch (const Failure& failure) {
    report(failure.what());
  }
}

}  // namespace belay::runtime::pmi
