#include "snapshot/interpose/inodes.h"

#include <sys/sysmacros.h>

#include <atomic>
#include <memory>

#include "base/export.h"
#include "snapshot/interpose/ids.h"
#include "snapshot/interpose/next.h"

namespace belay::snapshot {
namespace {

using Renumbering = std::map<FileNumbers, FileNumbers>;

// None is ever freed, since a thread may have been parked while it read one.
constinit std::atomic<const Renumbering*> the_renumbering = nullptr;

// Not at the first call, which may come from a thread for which a library's constructor waits with the loader's lock.
[[gnu::constructor]] void look_up_stat_functions() {
  for (const Next each : {Next::stat, Next::lstat, Next::fstat, Next::fstatat, Next::statx}) next_function(each);
}

template <class Call>
int with_known_numbers(struct stat* status, Call call) {
  return within_one_life([&] {
    if (const int result = call(); result != 0) return result;
    const FileNumbers known = known_numbers({status->st_dev, status->st_ino});
    status->st_dev = known.device;
    status->st_ino = known.inode;
    return 0;
  });
}

}  // namespace

FileNumbers known_numbers(FileNumbers real) {
  const Renumbering* renumbering = the_renumbering.load();
  if (!renumbering) return real;
  const auto found = renumbering->find(real);
  return found == renumbering->end() ? real : found->second;
}

void renumber_files(const std::map<FileNumbers, FileNumbers>& known) {
  auto renumbering = std::make_unique<Renumbering>(known);
  // Whichever file really has such numbers must seem to have others. The count keeps those apart from earlier lives'.
  ino_t invented = ~(ino_t{restore_count} << 32);
  for (const auto& [real, numbers] : known) renumbering->try_emplace(numbers, FileNumbers{numbers.device, --invented});
  std::erase_if(*renumbering, [](const auto& entry) { return entry.first == entry.second; });
  the_renumbering = renumbering->empty() ? nullptr : renumbering.release();
}

}  // namespace belay::snapshot

// Outside the namespace, where a function named stat would hide the structure from other files of a unity build.
using belay::snapshot::with_known_numbers;

BELAY_EXPORT int stat(const char* path, struct stat* status) noexcept {
  return with_known_numbers(status, [&] { return BELAY_NEXT(stat)(path, status); });
}

BELAY_EXPORT int lstat(const char* path, struct stat* status) noexcept {
  return with_known_numbers(status, [&] { return BELAY_NEXT(lstat)(path, status); });
}

BELAY_EXPORT int fstat(int fd, struct stat* status) noexcept {
  return with_known_numbers(status, [&] { return BELAY_NEXT(fstat)(fd, status); });
}

BELAY_EXPORT int fstatat(int folder, const char* path, struct stat* status, int flags) noexcept {
  return with_known_numbers(status, [&] { return BELAY_NEXT(fstatat)(folder, path, status, flags); });
}

BELAY_EXPORT int statx(int folder, const char* path, int flags, unsigned mask, struct statx* status) noexcept {
  using namespace belay::snapshot;
  return within_one_life([&] {
    if (const int result = BELAY_NEXT(statx)(folder, path, flags, mask, status); result != 0) return result;
    const FileNumbers known = known_numbers({makedev(status->stx_dev_major, status->stx_dev_minor), status->stx_ino});
    status->stx_dev_major = major(known.device);
    status->stx_dev_minor = minor(known.device);
    status->stx_ino = known.inode;
    return 0;
  });
}

// The names for large files, and those that programs call if they were built before glibc 2.33.
// NOLINTBEGIN(bugprone-*,readability-*)
static_assert(sizeof(struct stat) == sizeof(struct stat64));
#define BELAY_STAT_NAMES(name, old_name, parameters, arguments)                             \
  BELAY_EXPORT int name##64(BELAY_LIST parameters) noexcept { return name arguments; }      \
  BELAY_EXPORT int old_name(int, BELAY_LIST parameters) noexcept { return name arguments; } \
  BELAY_EXPORT int old_name##64(int, BELAY_LIST parameters) noexcept { return name arguments; }
#define BELAY_LIST(...) __VA_ARGS__
#define BELAY_STATUS reinterpret_cast<struct stat*>(status)
BELAY_STAT_NAMES(stat, __xstat, (const char* path, struct stat64* status), (path, BELAY_STATUS))
BELAY_STAT_NAMES(lstat, __lxstat, (const char* path, struct stat64* status), (path, BELAY_STATUS))
BELAY_STAT_NAMES(fstat, __fxstat, (int fd, struct stat64* status), (fd, BELAY_STATUS))
BELAY_STAT_NAMES(fstatat, __fxstatat, (int folder, const char* path, struct stat64* status, int flags),
                 (folder, path, BELAY_STATUS, flags))
#undef BELAY_STATUS
#undef BELAY_LIST
#undef BELAY_STAT_NAMES
// NOLINTEND(bugprone-*,readability-*)
