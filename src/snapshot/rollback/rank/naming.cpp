// The interposers that make, move and remove names, and those that change a file by its name.
#include <sys/time.h>
#include <sys/xattr.h>
#include <unistd.h>
#include <utime.h>

#include <cstdio>

#include "snapshot/rollback/rank/hidden.h"
#include "snapshot/rollback/rank/noted_call.h"

namespace belay::snapshot::rollback {

// Those that are just their system call.
#define BELAY_NOTED(name, parameters, ...) \
  BELAY_EXPORT int name parameters noexcept { return noted(__VA_ARGS__); }

// clang-format off
BELAY_NOTED(unlinkat, (int folder, const char* path, int flags), SYS_unlinkat, folder, path, flags)
BELAY_NOTED(mkdirat, (int folder, const char* path, mode_t mode), SYS_mkdirat, folder, path, mode)
BELAY_NOTED(mkfifoat, (int folder, const char* path, mode_t mode), SYS_mknodat, folder, path, mode | S_IFIFO, 0)
BELAY_NOTED(symlinkat, (const char* target, int folder, const char* path), SYS_symlinkat, target, folder, path)
BELAY_NOTED(linkat, (int from_folder, const char* from, int to_folder, const char* to, int flags),
            SYS_linkat, from_folder, from, to_folder, to, flags)
BELAY_NOTED(renameat2, (int from_folder, const char* from, int to_folder, const char* to, unsigned flags),
            SYS_renameat2, from_folder, from, to_folder, to, flags)
BELAY_NOTED(truncate, (const char* path, off_t length), SYS_truncate, path, length)
BELAY_NOTED(chmod, (const char* path, mode_t mode), SYS_fchmodat, AT_FDCWD, path, mode)
BELAY_NOTED(fchmod, (int fd, mode_t mode), SYS_fchmod, fd, mode)
BELAY_NOTED(chown, (const char* path, uid_t owner, gid_t group), SYS_chown, path, owner, group)
BELAY_NOTED(lchown, (const char* path, uid_t owner, gid_t group), SYS_lchown, path, owner, group)
BELAY_NOTED(fchown, (int fd, uid_t owner, gid_t group), SYS_fchown, fd, owner, group)
BELAY_NOTED(fchownat, (int folder, const char* path, uid_t owner, gid_t group, int flags),
            SYS_fchownat, folder, path, owner, group, flags)
BELAY_NOTED(setxattr, (const char* path, const char* name, const void* value, size_t bytes, int flags),
            SYS_setxattr, path, name, value, bytes, flags)
BELAY_NOTED(lsetxattr, (const char* path, const char* name, const void* value, size_t bytes, int flags),
            SYS_lsetxattr, path, name, value, bytes, flags)
BELAY_NOTED(fsetxattr, (int fd, const char* name, const void* value, size_t bytes, int flags),
            SYS_fsetxattr, fd, name, value, bytes, flags)
BELAY_NOTED(removexattr, (const char* path, const char* name), SYS_removexattr, path, name)
BELAY_NOTED(lremovexattr, (const char* path, const char* name), SYS_lremovexattr, path, name)
BELAY_NOTED(fremovexattr, (int fd, const char* name), SYS_fremovexattr, fd, name)
// clang-format on

// Those where libc does more. The notes are those of the system call given.
#define BELAY_NOTED_AS(name, parameters, arguments, ...)                           \
  BELAY_EXPORT int name parameters noexcept {                                      \
    return note_before(Call::of(__VA_ARGS__)) ? BELAY_HIDDEN(name) arguments : -1; \
  }

// clang-format off
BELAY_NOTED_AS(mknod, (const char* path, mode_t mode, dev_t device), (path, mode, device), SYS_mknod, path)
BELAY_NOTED_AS(mknodat, (int folder, const char* path, mode_t mode, dev_t device), (folder, path, mode, device),
               SYS_mknodat, folder, path)
BELAY_NOTED_AS(fchmodat, (int folder, const char* path, mode_t mode, int flags), (folder, path, mode, flags),
               SYS_fchownat, folder, path, 0, 0, flags)
BELAY_NOTED_AS(lchmod, (const char* path, mode_t mode), (path, mode), SYS_lchown, path)
BELAY_NOTED_AS(utime, (const char* path, const utimbuf* times), (path, times), SYS_utime, path)
BELAY_NOTED_AS(utimes, (const char* path, const timeval times[2]), (path, times), SYS_utime, path)
BELAY_NOTED_AS(futimes, (int fd, const timeval times[2]), (fd, times), SYS_utimensat, fd)
BELAY_NOTED_AS(futimens, (int fd, const timespec times[2]), (fd, times), SYS_utimensat, fd)
BELAY_NOTED_AS(utimensat, (int folder, const char* path, const timespec times[2], int flags),
               (folder, path, times, flags), SYS_utimensat, folder, path, 0, flags)
// clang-format on

BELAY_EXPORT int unlink(const char* path) noexcept { return unlinkat(AT_FDCWD, path, 0); }
BELAY_EXPORT int rmdir(const char* path) noexcept { return unlinkat(AT_FDCWD, path, AT_REMOVEDIR); }
BELAY_EXPORT int remove(const char* path) noexcept {
  return unlink(path) == 0 ? 0 : errno == EISDIR ? rmdir(path) : -1;
}
BELAY_EXPORT int mkdir(const char* path, mode_t mode) noexcept { return mkdirat(AT_FDCWD, path, mode); }
BELAY_EXPORT int mkfifo(const char* path, mode_t mode) noexcept { return mkfifoat(AT_FDCWD, path, mode); }
BELAY_EXPORT int symlink(const char* target, const char* path) noexcept { return symlinkat(target, AT_FDCWD, path); }
BELAY_EXPORT int link(const char* from, const char* to) noexcept { return linkat(AT_FDCWD, from, AT_FDCWD, to, 0); }
BELAY_EXPORT int rename(const char* from, const char* to) noexcept {
  return renameat2(AT_FDCWD, from, AT_FDCWD, to, 0);
}

BELAY_EXPORT int renameat(int from_folder, const char* from, int to_folder, const char* to) noexcept {
  return renameat2(from_folder, from, to_folder, to, 0);
}

BELAY_ALIAS(truncate64, truncate);

}  // namespace belay::snapshot::rollback
