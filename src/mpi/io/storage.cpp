#include "mpi/io/storage.h"

#include <fcntl.h>
#include <mpi.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <optional>

#include "arch/syscall.h"
#include "mpi/core/error.h"
#include "mpi/core/gate.h"
#include "mpi/core/process.h"
#include "mpi/core/progress.h"
#include "mpi/io/lock_reach.h"

namespace belay::mpi {
namespace {

constexpr Run kAllData{0, kFileLimit};
constexpr Run kNoSievingFlag{kFileLimit + 1, 1};
constexpr Run kUnusedByte{kFileLimit + 3, 1};
// A longer transfer leaves the gate if it can.
constexpr std::size_t kLongTransfer = 1 << 20;

Run beacon_byte(std::uint64_t id) { return {kUnusedByte.end() + 1 + static_cast<std::int64_t>(id >> 4), 1}; }

int error_class_of(int number) {
  switch (number) {
    case ENOENT: return MPI_ERR_NO_SUCH_FILE;
    case EEXIST: return MPI_ERR_FILE_EXISTS;
    case EACCES:
    case EPERM: return MPI_ERR_ACCESS;
    case EROFS: return MPI_ERR_READ_ONLY;
    case ENOSPC: return MPI_ERR_NO_SPACE;
    case EDQUOT: return MPI_ERR_QUOTA;
    case EBUSY:
    case ETXTBSY: return MPI_ERR_FILE_IN_USE;
    case EISDIR:
    case ELOOP:
    case ENAMETOOLONG:
    case ENOTDIR: return MPI_ERR_BAD_FILE;
    default: return MPI_ERR_IO;
  }
}

struct flock lock_request(Run span, int type) {
  struct flock request {};
  request.l_type = static_cast<short>(type);
  request.l_whence = SEEK_SET;
  request.l_start = span.offset;
  request.l_len = static_cast<off_t>(span.bytes);
  return request;
}

// The type of another handle's lock that would block this one: F_UNLCK for none, and nothing if the system cannot say.
std::optional<int> lock_in_the_way(int fd, Run span, int type) {
  struct flock probe = lock_request(span, type);
  if (fcntl(fd, F_OFD_GETLK, &probe) != 0) return {};
  return probe.l_type;
}

// Repeats `call(done)`, a read or write, until all is done or it returns 0. Both return minus the error number on
// failure.
template <class Call>
ssize_t transfer_fully(std::size_t bytes, bool may_leave_gate, Call call) {
  std::optional<Outside> outside;
  if (may_leave_gate && bytes > kLongTransfer) outside.emplace();
  std::size_t done = 0;
  while (done < bytes) {
    const ssize_t result = call(done);
    if (result == 0) break;
    if (result > 0) {
      done += result;
    } else if (result != -EINTR) {
      return result;
    }
  }
  return static_cast<ssize_t>(done);
}

}  // namespace

void file_error(const char* action, const std::string& path) {
  error(error_class_of(errno), "cannot {} {}: {}", action, path.c_str(), errno_text(errno));
}

Storage::Guard::Guard(Storage& storage, Run span, Need need) : storage_(storage), span_(span) {
  if (storage.span_locked_ || span.bytes == 0) return;
  if (need == Need::write && !storage.expects_sieving_ && storage.readable_) {
    storage.forbid_sieving();
    return;
  }
  holds_ = storage.lock(span, need == Need::atomic_read ? F_RDLCK : F_WRLCK);
  storage.span_locked_ = holds_;
  if (!holds_ && (need == Need::atomic_read || need == Need::atomic_write)) storage.refuse_atomic_mode();
}

Storage::Guard::~Guard() {
  if (!holds_) return;
  storage_.try_lock(span_, F_UNLCK);
  storage_.span_locked_ = false;
}

bool Storage::Guard::allows_sieving() const {
  return storage_.span_locked_ && storage_.readable_ && storage_.has_global_locks() && !storage_.doubts_others_locks_ &&
         storage_.is_free(kNoSievingFlag, F_WRLCK);
}

void Storage::open(const std::string& path, int flags, unsigned permissions) {
  path_ = path;
  readable_ = true;
  // Sieving reads even what the program only writes.
  const bool write_only = (flags & O_ACCMODE) == O_WRONLY;
  fd_.reset(::open(path.c_str(), (write_only ? (flags & ~O_ACCMODE) | O_RDWR : flags) | O_CLOEXEC, permissions));
  if (!fd_ && write_only && errno == EACCES) {
    readable_ = false;
    fd_.reset(::open(path.c_str(), flags | O_CLOEXEC, permissions));
  }
  // The kernel itself refuses to open a folder for writing.
  struct stat status {};
  if (!fd_ || ((flags & O_ACCMODE) == O_RDONLY && fstat(fd_.get(), &status) != 0)) file_error("open", path);
  if (S_ISDIR(status.st_mode)) error(MPI_ERR_BAD_FILE, "cannot open {}: it is a folder", path.c_str());
}

void Storage::close() {
  if (!fd_) return;
  // A forked child may share the descriptor, and would keep the locks alive.
  allow_sieving();
  if (beacon_) try_lock(*beacon_, F_UNLCK);
  if (::close(fd_.release()) != 0 && errno != EINTR) file_error("close", path_);
}

std::size_t Storage::read(Run span, std::byte* into) {
  const ssize_t found = transfer_fully(span.bytes, !span_locked_, [&](std::size_t done) {
    return arch::syscall(SYS_pread64, fd_.get(), into + done, span.bytes - done, span.offset + done);
  });
  if (found >= 0) return found;
  errno = static_cast<int>(-found);
  file_error("read", path_);
}

void Storage::write(Run span, const std::byte* from) {
  const ssize_t written = transfer_fully(span.bytes, !span_locked_, [&](std::size_t done) {
    // Through libc's name, since the write may have to be logged.
    const ssize_t result = pwrite(fd_.get(), from + done, span.bytes - done, span.offset + done);
    return result < 0 ? -errno : result;
  });
  if (written == static_cast<ssize_t>(span.bytes)) return;
  errno = written >= 0 ? ENOSPC : static_cast<int>(-written);
  file_error("write", path_);
}

void Storage::read_padded(Run span, std::byte* into) {
  const std::size_t found = read(span, into);
  std::memset(into + found, 0, span.bytes - found);
}

std::int64_t Storage::size() const {
  // Unlike fstat(), this also gives the size of a block device.
  const off_t end = lseek(fd_.get(), 0, SEEK_END);
  if (end < 0) file_error("find the size of", path_);
  return end;
}

void Storage::resize(std::int64_t size) {
  if (ftruncate(fd_.get(), size) != 0) file_error("resize", path_);
}

void Storage::preallocate(std::int64_t size) {
  if (size == 0) return;
  int failure = EINTR;
  for (const Outside outside; failure == EINTR;) failure = posix_fallocate(fd_.get(), 0, size);
  errno = failure;
  if (failure != 0) file_error("allocate space for", path_);
}

void Storage::sync() {
  int failure = EINTR;
  for (const Outside outside; failure == EINTR;) failure = fdatasync(fd_.get()) == 0 ? 0 : errno;
  errno = failure;
  if (failure != 0 && failure != EINVAL) file_error("sync", path_);
  // Taking a lock is what makes an NFS client drop pages that other hosts have changed.
  if (try_lock(kUnusedByte, F_RDLCK) == Attempt::granted) try_lock(kUnusedByte, F_UNLCK);
}

void Storage::raise_beacon(std::uint64_t id) {
  if (!lock(beacon_byte(id), readable_ ? F_RDLCK : F_WRLCK)) refuse_atomic_mode();
  beacon_ = beacon_byte(id);
}

bool Storage::sees_beacon(std::uint64_t id) const {
  const std::optional<int> found = lock_in_the_way(fd_.get(), beacon_byte(id), F_WRLCK);
  return beacon_ || (found && found != F_UNLCK);
}

void Storage::refuse_atomic_mode() const {
  error(MPI_ERR_UNSUPPORTED_OPERATION, "atomic mode needs file locks, which the file system of {} does not offer",
        path_.c_str());
}

bool Storage::has_global_locks() {
  const std::uint64_t restarts = counters().restarts;
  if (std::exchange(reach_found_at_, restarts) != restarts) locks_are_global_ = locks_reach_all_hosts(fd_.get());
  return locks_are_global_;
}

void Storage::expect_sieving(bool expected) {
  expects_sieving_ = expected;
  if (expected) allow_sieving();
}

void Storage::pause() const {
  if (gate.wanted() && !span_locked_) const Outside outside;
}

bool Storage::is_free(Run span, int type) const { return lock_in_the_way(fd_.get(), span, type) == F_UNLCK; }

Storage::Attempt Storage::try_lock(Run span, int type) {
  struct flock request = lock_request(span, type);
  if (!has_locks_) return Attempt::unsupported;
  if (fcntl(fd_.get(), F_OFD_SETLK, &request) == 0) return Attempt::granted;
  if (errno == EAGAIN || errno == EACCES || errno == EINTR) return Attempt::busy;
  if (errno != EBADF) has_locks_ = false;
  return Attempt::unsupported;
}

bool Storage::lock(Run span, int type) {
  Attempt attempt = Attempt::busy;
  wait_until([&] { return (attempt = try_lock(span, type)) != Attempt::busy; }, Woken::by_memory);
  return attempt == Attempt::granted;
}

void Storage::forbid_sieving() {
  // If the flag is busy, some program has locked the whole file, and nobody can sieve either.
  if (forbids_sieving_ || try_lock(kNoSievingFlag, F_RDLCK) != Attempt::granted) return;
  // Those who looked at the flag before must finish.
  if (!is_free(kAllData, F_RDLCK) && lock(kAllData, F_RDLCK)) try_lock(kAllData, F_UNLCK);
  forbids_sieving_ = true;
}

void Storage::allow_sieving() {
  if (std::exchange(forbids_sieving_, false)) try_lock(kNoSievingFlag, F_UNLCK);
}

}  // namespace belay::mpi
