// The interposers that make, move and remove names, and those that change a file by its name.
#include <unistd.h>

#include <cstdio>

#include "snapshot/rollback/rank/hidden.h"
#include "snapshot/rollback/rank/tracker.h"

namespace belay::snapshot::rollback {
namespace {

using Change = Recorder::Change;

// libc's headers promise the compiler that a path is never null, but the kernel answers one with EFAULT.
std::string name_if_any(int folder, const char* path) {
  const char* volatile unchecked = path;
  return unchecked == nullptr ? std::string() : canonical_name(folder, path);
}

// The file that a path leads to, before something is done to it that is not a write.
void note_file_at(Recorder& recorder, int folder, const char* path, int flags, Span destroyed = {}) {
  const Fd file(static_cast<int>(system_call(SYS_openat, folder, path, O_PATH | O_CLOEXEC | flags)));
  if (file) recorder.before_write(file.get(), destroyed);
}

template <class... Args>
int change_name(int folder, const char* path, Change change, long call, Args... arguments) {
  const std::string name = name_if_any(folder, path);
  return static_cast<int>(guarded([&](Recorder& recorder) { recorder.before_name_change(name, change); },
                                  [&] {
                                    const long result = arch::syscall(call, arguments...);
                                    if (result == 0)
                                      change == Change::kCreate ? note_unsynced(name) : note_removed(name);
                                    return result;
                                  }));
}

template <class... Args>
int change_file_at(int folder, const char* path, Span destroyed, long call, Args... arguments) {
  return static_cast<int>(guarded([&](Recorder& recorder) { note_file_at(recorder, folder, path, 0, destroyed); },
                                  [&] {
                                    const long result = arch::syscall(call, arguments...);
                                    if (result == 0) note_unsynced(canonical_name(folder, path));
                                    return result;
                                  }));
}

}  // namespace

BELAY_EXPORT int unlinkat(int folder, const char* path, int flags) noexcept {
  const Change change = (flags & AT_REMOVEDIR) != 0 ? Change::kRemoveFolder : Change::kRemoveFile;
  return change_name(folder, path, change, SYS_unlinkat, folder, path, flags);
}

BELAY_EXPORT int mkdirat(int folder, const char* path, mode_t mode) noexcept {
  return change_name(folder, path, Change::kCreate, SYS_mkdirat, folder, path, mode);
}

BELAY_EXPORT int mkfifoat(int folder, const char* path, mode_t mode) noexcept {
  return change_name(folder, path, Change::kCreate, SYS_mknodat, folder, path, mode | S_IFIFO, 0);
}

BELAY_EXPORT int symlinkat(const char* target, int folder, const char* path) noexcept {
  return change_name(folder, path, Change::kCreate, SYS_symlinkat, target, folder, path);
}

BELAY_EXPORT int linkat(int from_folder, const char* from, int to_folder, const char* to, int flags) noexcept {
  const std::string name = name_if_any(to_folder, to);
  const auto note = [&](Recorder& recorder) {
    // Changes through the new name must be traced to the old one.
    note_file_at(recorder, from_folder, from, (flags & AT_SYMLINK_FOLLOW) != 0 ? 0 : O_NOFOLLOW);
    recorder.before_name_change(name, Change::kCreate);
  };
  return static_cast<int>(guarded(note, [&] {
    note_unsynced(name);
    return arch::syscall(SYS_linkat, from_folder, from, to_folder, to, flags);
  }));
}

BELAY_EXPORT int renameat2(int from_folder, const char* from, int to_folder, const char* to, unsigned flags) noexcept {
  const std::string old_name = name_if_any(from_folder, from);
  const std::string new_name = name_if_any(to_folder, to);
  const auto note = [&](Recorder& recorder) {
    if (old_name.empty() || new_name.empty() || !status_of(old_name)) return;
    recorder.before_name_change(old_name, Change::kMove);
    recorder.before_name_change(new_name, (flags & RENAME_EXCHANGE) != 0    ? Change::kMove
                                          : (flags & RENAME_NOREPLACE) != 0 ? Change::kCreate
                                                                            : Change::kReplace);
  };
  return static_cast<int>(guarded(note, [&] {
    const long result = arch::syscall(SYS_renameat2, from_folder, from, to_folder, to, flags);
    if (result == 0) note_moved(old_name, new_name);
    if (result == 0 && (flags & RENAME_EXCHANGE) != 0) note_unsynced(old_name);
    return result;
  }));
}

BELAY_EXPORT int truncate(const char* path, off_t length) noexcept {
  return change_file_at(AT_FDCWD, path, Span::of(length, kEndOfAnyFile), SYS_truncate, path, length);
}

BELAY_EXPORT int chmod(const char* path, mode_t mode) noexcept {
  return change_file_at(AT_FDCWD, path, {}, SYS_fchmodat, AT_FDCWD, path, mode);
}

BELAY_EXPORT int fchmodat(int folder, const char* path, mode_t mode, int flags) noexcept {
  const auto note = [&](Recorder& recorder) {
    note_file_at(recorder, folder, path, (flags & AT_SYMLINK_NOFOLLOW) != 0 ? O_NOFOLLOW : 0);
  };
  return guarded(note, [] { return 0L; }) < 0 ? -1 : BELAY_HIDDEN(fchmodat)(folder, path, mode, flags);
}

BELAY_EXPORT int fchmod(int fd, mode_t mode) noexcept {
  return static_cast<int>(guarded([&](Recorder& recorder) { recorder.before_write(fd, {}); },
                                  [&] { return arch::syscall(SYS_fchmod, fd, mode); }));
}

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
