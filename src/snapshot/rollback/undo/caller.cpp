#include <sys/uio.h>

#include <arch/cpu.h>
#include <charconv>
#include <climits>
#include <cstring>

#include "snapshot/rollback/undo/calls.h"

namespace belay::snapshot::rollback {
namespace {

std::uint64_t number_after(std::string_view text, std::string_view key, int base) {
  std::uint64_t number = 0;
  const std::size_t at = text.find(key);
  if (at != text.npos) std::from_chars(text.begin() + at + key.size(), text.end(), number, base);
  return number;
}

}  // namespace

bool Caller::peek(const void* address, void* into, std::size_t bytes) const {
  if (address == nullptr) return false;
  if (thread_ == 0) return std::memcpy(into, address, bytes) != nullptr;
  const iovec here{into, bytes};
  const iovec there{const_cast<void*>(address), bytes};
  const long got = arch::syscall(SYS_process_vm_readv, thread_, &here, 1, &there, 1, 0);
  if (got == -EPERM || got == -ENOSYS) throw Unreachable();
  return got == static_cast<long>(bytes);
}

std::string Caller::folder() const { return thread_ == 0 ? "/proc/thread-self" : fmt::format("/proc/{}", thread_); }

// One by which this process finds the same thing from `target.fd` if it is the caller, and else from anywhere.
std::string Caller::path_of(const Target& target) const {
  if (thread_ == 0) return target.path != nullptr ? target.path : "";
  std::string start = target.fd == AT_FDCWD ? folder() + "/cwd" : fmt::format("{}/fd/{}", folder(), target.fd);
  if (target.path == nullptr) return start;
  std::string path;
  while (path.find('\0') == path.npos) {
    const char* next = target.path + path.size();
    std::string piece(arch::kPageSize - reinterpret_cast<std::uintptr_t>(next) % arch::kPageSize, '\0');
    if (path.size() > PATH_MAX || !peek(next, piece.data(), piece.size())) return {};
    path += piece;
  }
  path.resize(path.find('\0'));
  constexpr std::pair<std::string_view, std::string_view> kOwnPaths[] = {{"/proc/self", ""},
                                                                         {"/proc/thread-self", ""},
                                                                         {"/dev/fd", "/fd"},
                                                                         {"/dev/stdout", "/fd/1"},
                                                                         {"/dev/stderr", "/fd/2"}};
  for (const auto& [own, inside] : kOwnPaths) {
    if (is_under(path, own)) return folder().append(inside).append(path, own.size());
  }
  if (path.empty()) return start;
  return path.starts_with('/') ? folder() + "/root" + path : join(start, path);
}

std::string Caller::name_of(const Target& target) const { return canonical_name(target.fd, path_of(target).c_str()); }

Caller::Reached Caller::reach(const Target& target) const {
  const std::string path = path_of(target);
  if (thread_ == 0 && path.empty() && target.fd != AT_FDCWD) return {target.fd};
  const int flags = O_PATH | O_CLOEXEC | (target.follows_link ? 0 : O_NOFOLLOW);
  const auto fd = static_cast<int>(system_call(SYS_openat, target.fd, path.c_str(), flags));
  if (fd < 0 && errno == EACCES && thread_ != 0 && link_target(folder() + "/cwd").empty()) throw Unreachable();
  return {fd, Fd(fd)};
}

Caller::Access Caller::access(int fd) const {
  long flags = O_RDONLY;
  std::uint64_t position = 0;
  if (thread_ == 0) {
    flags = std::max(arch::syscall(SYS_fcntl, fd, F_GETFL), 0L);
    position = std::max(arch::syscall(SYS_lseek, fd, 0, SEEK_CUR), 0L);
  } else if (const auto file = File::try_open(fmt::format("{}/fdinfo/{}", folder(), fd), O_RDONLY)) {
    char text[128];
    const std::string_view details(text, std::max(arch::syscall(SYS_read, file->fd(), text, sizeof text), 0L));
    flags = static_cast<long>(number_after(details, "flags:\t", 8));
    position = number_after(details, "pos:\t", 10);
  }
  return {(flags & O_ACCMODE) != O_RDONLY, (flags & O_APPEND) != 0, position};
}

std::optional<struct statx> Caller::status_of(int fd) const {
  struct statx status {};
  const std::string path = fmt::format("{}/fd/{}", folder(), fd);
  if (arch::syscall(SYS_statx, AT_FDCWD, path.c_str(), AT_STATX_DONT_SYNC, STATX_TYPE | STATX_INO, &status) < 0)
    return std::nullopt;
  return status;
}

std::vector<int> Caller::descriptors() const {
  std::vector<int> numbers;
  for (const std::string& name : names_in(folder() + "/fd"))
    numbers.push_back(static_cast<int>(number_after(name, "", 10)));
  return numbers;
}

}  // namespace belay::snapshot::rollback
