// Regular files, with or without a name; folders; and the devices that have no state.
#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>

#include <arch/cpu.h>
#include <algorithm>
#include <cstring>

#include "base/error.h"
#include "base/path.h"
#include "base/trust.h"
#include "snapshot/descriptors/resource.h"
#include "snapshot/identity.h"

namespace belay::snapshot {
namespace {

constexpr std::string_view kStatelessDevices[] = {"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"};

std::uint64_t size_of(int fd) {
  struct stat status {};
  arch::syscall(SYS_fstat, fd, &status);
  return status.st_size;
}

class FileLocks {
 public:
  // From lines such as "lock: 1: POSIX ADVISORY WRITE 4711 fe:00:1234 0 EOF".
  explicit FileLocks(const OpenFile& file) : path_(file.path) {
    const std::string details = file.details();
    for (Scanner line = Scanner(details).after("lock:"); line; line = line.after("lock:")) {
      line.word();
      const std::string_view kind = line.word();
      if (kind != "POSIX" && kind != "OFDLCK" && kind != "FLOCK") {
        fail("the process has a lease on {}, which cannot be saved", path_);
      }
      line.word();
      Lock lock{kind == "POSIX" ? F_SETLK : kind == "OFDLCK" ? F_OFD_SETLK : 0};
      lock.range.l_type = line.word() == "WRITE" ? F_WRLCK : F_RDLCK;
      line.word();
      line.word();
      lock.range.l_start = static_cast<off_t>(line.number());
      if (const std::string_view last = line.word(); last != "EOF") {
        lock.range.l_len = static_cast<off_t>(Scanner(last).number()) + 1 - lock.range.l_start;
      }
      locks_.push_back(lock);
    }
  }

  // The process that was saved may not be quite dead yet.
  void acquire(int fd) const {
    const timespec nap{0, 20'000'000};
    int naps_left = 150;
    for (const Lock& lock : locks_) {
      const int whole = (lock.range.l_type == F_WRLCK ? LOCK_EX : LOCK_SH) | LOCK_NB;
      while (
          (lock.command ? system_call(SYS_fcntl, fd, lock.command, &lock.range) : system_call(SYS_flock, fd, whole))) {
        if (errno != EAGAIN && errno != EACCES) fail_errno("cannot lock {}", path_);
        if (--naps_left == 0) fail("another process has locked {}; end it and restart", path_);
        arch::syscall(SYS_nanosleep, &nap, nullptr);
      }
    }
  }

 private:
  struct Lock {
    int command;  // for fcntl; zero for flock
    struct flock range {};
  };
  std::string path_;
  std::vector<Lock> locks_;
};

class NamedFile : public Resource {
 public:
  explicit NamedFile(const OpenFile& file)
      : path_(file.path),
        flags_(file.flags),
        offset_(arch::syscall(SYS_lseek, file.number, 0, SEEK_CUR)),
        owner_(file.status.st_uid),
        locks_(file) {
    const std::string own = fmt::format("/proc/{}", real_pid());
    if (path_ == own || path_.starts_with(own + "/")) {
      path_.replace(0, own.size(), "/proc/self");
      Scanner thread = Scanner(path_).after("/proc/self/task/");
      if (thread.number() != 0) path_ = "/proc/thread-self/" + std::string(thread.rest());
    }
    // Such as a message queue, a file that another host has removed, or one whose file system was detached.
    if (arch::syscall(SYS_faccessat, AT_FDCWD, path_.c_str(), F_OK) == -ENOENT) {
      fail("descriptor {} is {}, which a restart could not open by that name; checkpoint while it is closed",
           file.number, path_);
    }
  }

  Fd reopen(Reopening& reopening) const override {
    const std::string path = reopening.where_is(path_);
    const long opened = system_call(SYS_openat, AT_FDCWD, path.c_str(), (flags_ & ~O_TRUNC) | O_NONBLOCK);
    if (opened < 0) {
      fail("cannot open {}, which was open at the checkpoint: {}; put it back and restart", path, errno_text(errno));
    }
    Fd fd = reopening.lift(opened, path);
    refuse_substitute(path, owner_);
    if (offset_ > 0) arch::syscall(SYS_lseek, fd.get(), offset_, SEEK_SET);
    return fd;
  }

  void settle(int fd) const override { locks_.acquire(fd); }

 private:
  std::string path_;
  int flags_;
  long offset_;
  uid_t owner_;
  FileLocks locks_;
};

// The kernel knows only the name by which a file was opened. A count of links does not tell either, since the undo log
// keeps a link to what the job removes, and NFS one to what is removed while open.
bool has_another_name(const OpenFile& file) {
  if (file.status.st_nlink == 0 || !file.path.ends_with(" (deleted)")) return false;
  if (file.path.ends_with(fmt::format("/#{} (deleted)", file.status.st_ino))) return true;  // made by O_TMPFILE
  const auto folder = File::try_open(parent_path(file.path), O_RDONLY | O_DIRECTORY);
  return folder && std::ranges::count(entries_of(*folder), file.status.st_ino, &FolderEntry::inode) != 0;
}

// It is mapped while the image is made, which saves its contents as memory.
class UnlinkedFile : public Resource {
 public:
  explicit UnlinkedFile(const OpenFile& file)
      : file_(file),
        offset_(arch::syscall(SYS_lseek, file.number, 0, SEEK_CUR)),
        seals_(arch::syscall(SYS_fcntl, file.number, F_GET_SEALS)),
        locks_(file) {
    if ((file.flags & O_ACCMODE) != O_RDONLY && has_another_name(file)) {
      fail("descriptor {} writes to {}, which lives on under another name; checkpoint while it is closed", file.number,
           file.path);
    }
    const std::size_t bytes = (file.status.st_size + arch::kPageSize - 1) / arch::kPageSize * arch::kPageSize;
    if (bytes == 0) return;
    // Only if need be, since closing a second descriptor drops the process's record locks.
    std::optional<File> readable;
    if ((file.flags & O_ACCMODE) == O_WRONLY || (file.flags & O_PATH)) {
      readable = File::open(own_proc(fmt::format("fd/{}", file.number)), O_RDONLY);
    }
    const long address =
        system_call(SYS_mmap, 0, bytes, PROT_READ, MAP_SHARED, readable ? readable->fd() : file.number, 0);
    if (address < 0) fail_errno("cannot read {}", file.path);
    view_ = {static_cast<std::uintptr_t>(address), address + bytes};
  }
  ~UnlinkedFile() override {
    if (view_.size() != 0) arch::syscall(SYS_munmap, view_.begin, view_.size());
  }

  Range view() const override { return view_; }

  Fd reopen(Reopening& reopening) const override {
    const Fd& backing =
        reopening.unlinked_file(file_.path, file_.status.st_ino, Reopening::Length::kExactly, file_.status.st_size);
    write_differences(backing.get(), 0, view_, file_.path);
    Fd fd = reopening.open_again(backing, file_.flags);
    if (offset_ > 0) arch::syscall(SYS_lseek, fd.get(), offset_, SEEK_SET);
    return fd;
  }

  void settle(int fd) const override {
    locks_.acquire(fd);
    if (seals_ > 0) arch::syscall(SYS_fcntl, fd, F_ADD_SEALS, seals_);
    arch::syscall(SYS_fchmod, fd, file_.status.st_mode & ALLPERMS);
  }

 private:
  OpenFile file_;
  long offset_;
  long seals_;
  FileLocks locks_;
  Range view_;
};

}  // namespace

std::unique_ptr<Resource> save_file(const OpenFile& file) {
  const mode_t mode = file.status.st_mode;
  if (!file.path.starts_with('/')) return nullptr;
  if (S_ISREG(mode) && is_unlinked(file.path)) return std::make_unique<UnlinkedFile>(file);
  if (S_ISDIR(mode) && is_unlinked(file.path)) fail("descriptor {} is the removed folder {}", file.number, file.path);
  const bool reopens = S_ISREG(mode) || S_ISDIR(mode) || std::ranges::count(kStatelessDevices, file.path);
  return reopens ? std::make_unique<NamedFile>(file) : nullptr;
}

const Fd& Reopening::unlinked_file(const std::string& path, std::uint64_t inode, Length length, std::uint64_t bytes) {
  const std::string key = fmt::format("{} {}", inode, path);
  Fd& backing = backings_[key];
  if (backing && lengths_[key] == Length::kExactly) return backing;
  lengths_[key] = length;
  if (!backing) {
    const std::string folder = where_is(path.substr(0, path.rfind('/')));
    const bool was_on_disk = !folder.empty() && folder != "/dev";  // and not a memfd or anonymous memory
    long fd = was_on_disk ? system_call(SYS_openat, AT_FDCWD, folder.c_str(), O_RDWR | O_TMPFILE, 0600) : -1;
    if (fd < 0) fd = system_call(SYS_memfd_create, "restored", MFD_ALLOW_SEALING);
    backing = lift(fd, path);
  }
  if (size_of(backing.get()) < bytes && system_call(SYS_ftruncate, backing.get(), bytes) < 0) {
    fail_errno("cannot restore {}", path);
  }
  return backing;
}

void write_differences(int fd, std::uint64_t offset, Range contents, const std::string& path) {
  const std::uint64_t size = size_of(fd);
  const std::uint64_t bytes = std::min<std::uint64_t>(contents.size(), size - std::min(size, offset));
  char present[16 * arch::kPageSize];
  for (std::uint64_t done = 0; done < bytes;) {
    const char* wanted = reinterpret_cast<const char*>(contents.begin + done);
    long count =
        system_call(SYS_pread64, fd, present, std::min<std::uint64_t>(sizeof present, bytes - done), offset + done);
    if (count > 0 && std::memcmp(present, wanted, count) != 0) {
      count = system_call(SYS_pwrite64, fd, wanted, count, offset + done);
    }
    if (count <= 0) fail_errno("cannot restore {}", path);
    done += count;
  }
}

bool is_gpu_device(std::string_view path) {
  return path.starts_with("/dev/nvidia") || path.starts_with("/dev/dri/") || path.starts_with("/dev/kfd");
}

}  // namespace belay::snapshot
