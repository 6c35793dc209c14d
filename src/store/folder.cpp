#include "store/folder.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "base/error.h"
#include "base/path.h"
#include "base/trust.h"

namespace belay::store {
namespace {

// Bytes of the lock file. Locks on ranges can be tested without being taken, and work over NFS and Lustre.
enum LockedByte : std::uint8_t { kLauncherByte, kAliveByte, kDaemonsByte };

constexpr const char* kOwnNames[] = {"/status", "/checkpoints", "/objects", "/requests", "/undo", "/taken"};

std::string lock_path(const std::string& folder) { return folder + "/belay.lock"; }

struct flock byte_lock(LockedByte byte, short type) {
  return {.l_type = type, .l_whence = SEEK_SET, .l_start = byte, .l_len = 1};
}

bool try_lock(const Fd& file, LockedByte byte, short type) {
  struct flock lock = byte_lock(byte, type);
  if (fcntl(file.get(), F_OFD_SETLK, &lock) == 0) return true;
  if (errno == EAGAIN || errno == EACCES) return false;
  fail_errno("the job's folder needs a file system with locks (mount Lustre with `flock`)");
}

bool is_locked(const Fd& file, LockedByte byte) {
  struct flock lock = byte_lock(byte, F_WRLCK);
  return fcntl(file.get(), F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

template <class Condition>
bool within_seconds(int seconds, Condition condition) {
  constexpr int kStepsPerSecond = 500;
  for (int step = 0; step < seconds * kStepsPerSecond; ++step) {
    if (condition()) return true;
    usleep(1'000'000 / kStepsPerSecond);
  }
  return false;
}

}  // namespace

std::string status_path(const std::string& folder) { return folder + "/status"; }
std::string checkpoints_path(const std::string& folder) { return folder + "/checkpoints"; }
std::string objects_path(const std::string& folder) { return folder + "/objects"; }
std::string requests_path(const std::string& folder) { return folder + "/requests"; }

std::string checkpoint_path(const std::string& folder, std::uint64_t id) {
  return fmt::format("{}/{}", checkpoints_path(folder), id);
}

std::string image_path(const std::string& folder, std::uint64_t id, int rank) {
  return fmt::format("{}/{}{}", checkpoint_path(folder, id), kImagePrefix, rank);
}

std::string unprinted_path(const std::string& folder, std::uint64_t id) {
  return checkpoint_path(folder, id) + "/unprinted";
}

bool is_job_folder(const std::string& folder) { return path_exists(lock_path(folder)); }

void make_job_folder(const std::string& folder) {
  if (is_job_folder(folder)) return;
  refuse_planted_path(folder);
  if (!make_private_folder(folder) && list_folder(folder).empty()) {
    // Root could close another user's folder, who would open it again.
    if (struct stat info{}; lstat(folder.c_str(), &info) == 0 && info.st_uid == geteuid()) chmod(folder.c_str(), 0700);
  }
  check_own_folder(folder);
  for (const char* name : kOwnNames) {
    if (const std::string path = folder + name; path_exists(path) && !is_job_folder(folder)) {
      fail("{} is not Belay's, and would be overwritten; give --dir a folder of the job's own", path);
    }
  }
  Fd::open(lock_path(folder), O_RDWR | O_CREAT | O_NOFOLLOW);
}

void check_job_folder(const std::string& folder) {
  check_own_folder(folder);
  for (const std::string_view name : kOwnNames) {
    // What a roll-back took away keeps its modes, and is never read.
    (name == "/taken" ? check_owner : check_own_tree)(folder + name.data());
  }
  check_own_tree(lock_path(folder));
}

bool job_is_alive(const std::string& folder) {
  return is_job_folder(folder) && is_locked(Fd::open(lock_path(folder), O_RDONLY | O_NONBLOCK), kAliveByte);
}

FolderLock::FolderLock(const std::string& folder) {
  // Where others can add names, those that the job will need are taken first.
  if (check_own_folder(folder)) {
    for (const std::string_view name : kOwnNames) {
      if (name != "/status") make_private_folder(folder + name.data());
    }
  }
  check_job_folder(folder);
  file_ = Fd::open(lock_path(folder), O_RDWR | O_CREAT | O_NOFOLLOW);
  if (!within_seconds(2, [&] { return try_lock(file_, kLauncherByte, F_WRLCK); })) {
    fail("{} is in use by a running job; end that with `belay stop {}`, or choose another folder", folder, folder);
  }
  if (!within_seconds(10, [&] { return !is_locked(file_, kDaemonsByte); })) {
    fail("{} is still in use by the processes of a job whose launcher has died; try again when they have ended",
         folder);
  }
}

void FolderLock::announce() { try_lock(file_, kAliveByte, F_WRLCK); }

std::string FolderLock::path() const {
  struct stat info {};
  if (fstat(file_.get(), &info) != 0 || info.st_nlink == 0) return "";
  return parent_path(absolute_path(fmt::format("/proc/self/fd/{}", file_.get())));
}

Fd hold_folder(const std::string& folder) {
  Fd file = Fd::open(lock_path(folder), O_RDONLY | O_NONBLOCK);
  try_lock(file, kDaemonsByte, F_RDLCK);
  return file;
}

}  // namespace belay::store
