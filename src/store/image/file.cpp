#include "store/image/file.h"

#include <fcntl.h>

#include "base/hash.h"
#include "store/image/image.h"

namespace belay::store::image {

std::uint64_t checksum(std::string_view bytes) { return hash_64(bytes.data(), bytes.size()); }

void damaged(const std::string& path, std::string_view how) {
  throw Damaged(fmt::format("{} is damaged: {}", path, how));
}

Stamp stamp_of(const struct stat& status) {
  const auto nanoseconds = [](const timespec& time) { return time.tv_sec * 1'000'000'000 + time.tv_nsec; };
  return {static_cast<std::uint64_t>(status.st_size), status.st_ino, nanoseconds(status.st_mtim),
          nanoseconds(status.st_ctim)};
}

std::optional<Stamp> stamp_of(const std::string& path) {
  struct stat status {};
  if (system_call(SYS_newfstatat, AT_FDCWD, path.c_str(), &status, 0) < 0) return std::nullopt;
  return stamp_of(status);
}

void make_folder(const std::string& path) {
  if (system_call(SYS_mkdirat, AT_FDCWD, path.c_str(), 0700) < 0 && errno != EEXIST) {
    fail_errno("cannot create {}", path);
  }
}

std::optional<File> File::try_open(const std::string& path, int flags, unsigned mode) {
  const long fd = system_call(SYS_openat, AT_FDCWD, path.c_str(), flags | O_CLOEXEC, mode);
  if (fd < 0) return std::nullopt;
  return File(static_cast<int>(fd), path);
}

File File::open(const std::string& path, int flags) {
  std::optional<File> file = try_open(path, flags);
  if (!file) fail_errno("cannot open {}", path);
  return std::move(*file);
}

File File::open_stored(const std::string& path, std::optional<std::uint64_t> bytes) {
  std::optional<File> file = try_open(path, O_RDONLY | O_NONBLOCK);
  if (!file && (errno == ENOENT || errno == ENOTDIR)) throw Damaged(fmt::format("{} is missing", path));
  if (!file) fail_errno("cannot open {}", path);
  struct stat status {};
  if (system_call(SYS_fstat, file->fd(), &status) < 0) fail_errno("cannot examine {}", path);
  if (!S_ISREG(status.st_mode)) damaged(path, "it is not a regular file");
  if (const std::uint64_t size = status.st_size; bytes && size != *bytes) {
    damaged(path, fmt::format("it has {} bytes instead of {}", size, *bytes));
  }
  return std::move(*file);
}

Stamp File::stamp() const {
  struct stat status {};
  if (system_call(SYS_fstat, fd(), &status) < 0) fail_errno("cannot examine {}", path_);
  return stamp_of(status);
}

std::size_t File::read_at(std::uint64_t offset, void* buffer, std::size_t bytes) const {
  std::size_t done = 0;
  while (done < bytes) {
    const long got = system_call(SYS_pread64, fd(), static_cast<char*>(buffer) + done, bytes - done, offset + done);
    if (got == 0) break;
    if (got < 0 && errno != EINTR) fail_errno("cannot read {}", path_);
    if (got > 0) done += got;
  }
  return done;
}

std::string File::read_all() const {
  std::string bytes(stamp().size + kPageBytes, '\0');  // files under /proc claim to be empty
  std::size_t done = 0;
  while ((done += read_at(done, bytes.data() + done, bytes.size() - done)) == bytes.size()) bytes.resize(2 * done);
  bytes.resize(done);
  return bytes;
}

void File::write_at(std::uint64_t offset, std::string_view bytes) const {
  for (std::size_t done = 0; done < bytes.size();) {
    const long written = system_call(SYS_pwrite64, fd(), bytes.data() + done, bytes.size() - done, offset + done);
    if (written < 0 && errno != EINTR) fail_errno("cannot write {}", path_);
    if (written > 0) done += written;
  }
}

void File::start_sync() const { arch::syscall(SYS_sync_file_range, fd(), 0, 0, SYNC_FILE_RANGE_WRITE); }

void File::sync() const {
  if (system_call(SYS_fsync, fd()) < 0 && errno != EINVAL) fail_errno("cannot write {}", path_);
}

}  // namespace belay::store::image
