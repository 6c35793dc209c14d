#include "snapshot/rollback/undo/files.h"

#include <dirent.h>

#include <climits>

#include "base/error.h"

namespace belay::snapshot::rollback {
namespace {

bool matches_wholly(std::string_view pattern, std::string_view text) {
  std::size_t at = 0;
  std::size_t star = std::string_view::npos;
  std::size_t resume = 0;
  for (std::size_t i = 0; i < text.size();) {
    if (at < pattern.size() && pattern[at] == '*') {
      star = ++at;
      resume = i;
    } else if (at < pattern.size() && (pattern[at] == text[i] || pattern[at] == '?')) {
      ++at;
      ++i;
    } else if (star != std::string_view::npos) {
      at = star;
      i = ++resume;
    } else {
      return false;
    }
  }
  return pattern.find_first_not_of('*', at) == std::string_view::npos;
}

bool is_locked(int fd) {
  struct flock whole {};
  whole.l_type = F_WRLCK;
  return arch::syscall(SYS_fcntl, fd, F_OFD_GETLK, &whole) == 0 && whole.l_type != F_UNLCK;
}

struct Lingering {
  int fd;
  std::uint64_t inode;
  std::uint32_t device;
};

bool is_same_file(const Lingering& reader, int fd) {
  const auto status = quick_status(fd);
  return status && status->stx_ino == reader.inode && status->stx_dev_minor == reader.device;
}

// Only the holder of the rank's lock on the log, or the one thread that rolls back, comes here.
std::vector<Lingering>& lingering_readers() {
  static auto* readers = new std::vector<Lingering>;
  return *readers;
}

}  // namespace

std::optional<struct stat> status_of(const std::string& path) {
  struct stat status {};
  if (system_call(SYS_newfstatat, AT_FDCWD, path.c_str(), &status, AT_SYMLINK_NOFOLLOW) < 0) return std::nullopt;
  return status;
}

std::string link_target(const std::string& path) {
  std::string target(PATH_MAX, '\0');
  target.resize(std::max(arch::syscall(SYS_readlinkat, AT_FDCWD, path.c_str(), target.data(), target.size()), 0L));
  target.shrink_to_fit();
  return target;
}

std::optional<struct statx> quick_status(int fd, unsigned also_wanted) {
  struct statx status {};
  const unsigned wanted = STATX_TYPE | STATX_INO | STATX_NLINK | also_wanted;
  if (arch::syscall(SYS_statx, fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, wanted, &status) < 0) return std::nullopt;
  return status;
}

bool is_regular_file(int fd) {
  const std::optional<struct statx> status = quick_status(fd);
  return status && S_ISREG(status->stx_mode);
}

Time read_clock(clockid_t clock) {
  timespec now{};
  arch::syscall(SYS_clock_gettime, clock, &now);
  return time_of(now);
}

Time await_new_file_time() {
  constexpr timespec kPause{0, 500'000};
  constexpr int kMostPauses = 100;  // the clock may be set back meanwhile
  const Time began = read_clock(CLOCK_REALTIME);
  for (int pauses = 0; pauses < kMostPauses && read_clock(CLOCK_REALTIME_COARSE) <= began; ++pauses)
    arch::syscall(SYS_clock_nanosleep, CLOCK_MONOTONIC, 0, &kPause, nullptr);
  return read_clock(CLOCK_REALTIME_COARSE);
}

void set_modified(const std::string& path, Time time) {
  const Time fraction = (time % kSecond + kSecond) % kSecond;
  const timespec times[] = {{0, UTIME_OMIT}, {(time - fraction) / kSecond, fraction}};
  arch::syscall(SYS_utimensat, AT_FDCWD, path.c_str(), times, AT_SYMLINK_NOFOLLOW);
}

bool is_open_for_writing(int fd) {
  const long flags = arch::syscall(SYS_fcntl, fd, F_GETFL);
  return flags >= 0 && (flags & O_ACCMODE) != O_RDONLY;
}

std::string descriptor_path(int fd) { return fmt::format("/proc/thread-self/fd/{}", fd); }

std::string canonical_name(int folder, const char* path) {
  std::string_view whole(path);
  whole = whole.substr(0, whole.find_last_not_of('/') + 1);
  const std::size_t name_start = whole.rfind('/') + 1;
  const std::string_view name = whole.substr(name_start);
  if (name.empty() || name == "." || name == "..") return {};
  const std::string parent = name_start == 0 ? "." : std::string(whole.substr(0, name_start));
  const long fd = arch::syscall(SYS_openat, folder, parent.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC);
  if (fd < 0) return {};
  const std::string canonical = name_of(static_cast<int>(fd));
  arch::syscall(SYS_close, fd);
  return canonical.starts_with('/') ? join(canonical, name) : std::string();
}

std::vector<std::string> names_in(const std::string& folder) {
  std::vector<std::string> names;
  const std::optional<File> opened = File::try_open(folder, O_RDONLY | O_DIRECTORY);
  std::string block(16384, '\0');
  for (long got = 0; opened && (got = arch::syscall(SYS_getdents64, opened->fd(), block.data(), block.size())) > 0;) {
    for (long at = 0; at < got;) {
      const auto* entry = reinterpret_cast<const dirent64*>(block.data() + at);
      if (const std::string_view name = entry->d_name; name != "." && name != "..") names.emplace_back(name);
      at += entry->d_reclen;
    }
  }
  return names;
}

bool is_under(std::string_view path, std::string_view folder) {
  return path.starts_with(folder) && (path.size() == folder.size() || path[folder.size()] == '/' || folder == "/");
}

bool pattern_covers(std::string_view pattern, std::string_view path) {
  for (; !path.empty(); path = path.substr(0, path.rfind('/'))) {
    if (matches_wholly(pattern, pattern.starts_with('/') ? path : path.substr(path.rfind('/') + 1))) return true;
  }
  return pattern == "/";
}

Reader::Reader(int fd) {
  const long flags = arch::syscall(SYS_fcntl, fd, F_GETFL);
  if ((flags & O_ACCMODE) != O_WRONLY && (flags & (O_PATH | O_DIRECT)) == 0) {
    fd_ = fd;
    return;
  }
  std::erase_if(lingering_readers(), [&](const Lingering& reader) {
    if (!is_same_file(reader, reader.fd)) return true;  // the application has closed it
    if (is_same_file(reader, fd)) fd_ = reader.fd;
    return fd_ != reader.fd && !is_locked(reader.fd) && arch::syscall(SYS_close, reader.fd) == 0;
  });
  if (fd_ >= 0) return;
  fd_ = static_cast<int>(system_call(SYS_openat, AT_FDCWD, descriptor_path(fd).c_str(), O_RDONLY | O_CLOEXEC));
  if (fd_ < 0 && errno != EACCES) fail_errno("cannot read {}", name_of(fd));
  owned_ = fd_ >= 0;
}

Reader::~Reader() {
  if (!owned_) return;
  if (const auto status = is_locked(fd_) ? quick_status(fd_) : std::nullopt) {
    lingering_readers().push_back({fd_, status->stx_ino, status->stx_dev_minor});
  } else {
    arch::syscall(SYS_close, fd_);
  }
}

std::string Reader::read(Span span) const {
  std::string bytes(span.size(), '\0');
  for (std::size_t done = 0; done < bytes.size();) {
    const long got = system_call(SYS_pread64, fd_, bytes.data() + done, bytes.size() - done, span.begin + done);
    if (got == 0) break;
    if (got < 0 && errno != EINTR) fail_errno("cannot read {}", name_of(fd_));
    done += std::max(got, 0L);
  }
  return bytes;
}

void copy_to_new_file(const Reader& from, Span span, const std::string& path, unsigned mode) {
  const File copy = File::open(path, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW);
  std::uint64_t at = span.begin;
  while (at < span.end && arch::syscall(SYS_copy_file_range, from.fd(), &at, copy.fd(), 0, span.end - at, 0) > 0) {
  }
  // That call cannot cross file systems.
  for (; at < span.end; at += kPieceBytes) {
    const std::string piece = from.read(Span::of(at, kPieceBytes).within(span));
    if (!is_all_zero(piece)) copy.write_at(at - span.begin, piece);
  }
  if (system_call(SYS_ftruncate, copy.fd(), span.size()) < 0) fail_errno("cannot write {}", path);
  arch::syscall(SYS_fchmod, copy.fd(), mode & ALLPERMS);
  copy.sync();
}

std::uint64_t fingerprint(std::uint64_t length, const std::function<std::string(Span)>& read) {
  constexpr std::uint64_t kSamples = 8;
  constexpr std::uint64_t kSampleBytes = kFullyFingerprinted / kSamples;
  if (length <= kFullyFingerprinted) return store::image::checksum(read({0, length}));
  std::string samples;
  for (std::uint64_t i = 0; i < kSamples; ++i) {
    const std::uint64_t before_last = (length - kSampleBytes) / (kSamples - 1) * i;
    samples += read(Span::of(length - kSampleBytes - before_last, kSampleBytes));
  }
  return store::image::checksum(samples + read({0, kSampleBytes}));
}

std::optional<std::uint64_t> fingerprint_of(int fd, std::uint64_t length) {
  const Reader reader(fd);
  if (!reader) return std::nullopt;
  return fingerprint(length, [&](Span span) { return reader.read(span); });
}

}  // namespace belay::snapshot::rollback
