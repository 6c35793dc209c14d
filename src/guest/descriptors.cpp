#include "guest/descriptors.h"

#include <arch/syscall.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <string_view>

#include "guest/arena.h"
#include "guest/proc.h"

namespace belay::guest::descriptors {
namespace {

constexpr int kTableSize = 1 << 20;   // the kernel's default for fs.nr_open
constexpr int kPreferredFloor = 512;  // leaves as many again that select() can take

std::uint64_t* identities = nullptr;  // by number; 0 where the descriptor is not the guest's
int table_end = 0;
int floor_number = 0;

std::uint64_t identity_of(int fd) {
  struct stat facts {};
  if (arch::syscall(SYS_fstat, fd, &facts) != 0) return 0;
  return (facts.st_dev << 40 ^ facts.st_ino) | std::uint64_t{1} << 63;
}

// InfiniBand's event channels come out of an ioctl or a write, where they cannot be seen.
void adopt_verbs_channels() {
  const auto is = [](int fd, std::string_view prefix) {
    char target[32];
    return descriptor_target(fd, target).starts_with(prefix);
  };
  bool uses_verbs = false;
  for (int fd = 0; fd < table_end && !uses_verbs; ++fd) uses_verbs = owns(fd) && is(fd, "/dev/infiniband/");
  for (const int fd : uses_verbs ? open_descriptors() : std::vector<int>()) {
    if (is(fd, "anon_inode:[infinibandevent]")) adopt_in_place(fd);
  }
}

}  // namespace

bool open() {
  rlimit limit{};
  arch::syscall(SYS_getrlimit, RLIMIT_NOFILE, &limit);
  floor_number = static_cast<int>(std::min<rlim_t>(limit.rlim_cur / 2, kPreferredFloor));
  identities = reinterpret_cast<std::uint64_t*>(arena::allocate(kTableSize * sizeof *identities));
  return identities != nullptr;
}

void close_all() {
  for (const int fd : list()) arch::syscall(SYS_close, fd);
  forget();
}

void forget() {
  identities = nullptr;
  table_end = 0;
}

long adopt(long fd) {
  if (fd < 0) return fd;
  if (fd < floor_number) {
    if (const long moved = arch::syscall(SYS_fcntl, fd, F_DUPFD_CLOEXEC, floor_number); moved >= 0) {
      arch::syscall(SYS_close, fd);
      fd = moved;
    }
  }
  if (fd >= kTableSize) {
    arch::syscall(SYS_close, fd);
    return -EMFILE;
  }
  adopt_in_place(static_cast<int>(fd));
  return fd;
}

void adopt_in_place(int fd) {
  if (fd < 0 || fd >= kTableSize) return;
  arch::syscall(SYS_fcntl, fd, F_SETFD, FD_CLOEXEC);
  identities[fd] = identity_of(fd);
  table_end = std::max(table_end, fd + 1);
}

bool owns(int fd) { return fd >= 0 && fd < table_end && identities[fd] != 0 && identities[fd] == identity_of(fd); }

void disown(int fd) {
  if (fd >= 0 && fd < table_end) identities[fd] = 0;
}

std::vector<int> list() {
  std::vector<int> owned;
  if (identities == nullptr) return owned;
  adopt_verbs_channels();
  for (int fd = 0; fd < table_end; ++fd) {
    if (owns(fd)) owned.push_back(fd);
  }
  return owned;
}

}  // namespace belay::guest::descriptors
