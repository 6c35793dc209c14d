// The interposers that open files.

#include <dirent.h>
#include <sys/random.h>

#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "snapshot/identity.h"
#include "snapshot/rollback/rank/descriptors.h"
#include "snapshot/rollback/rank/hidden.h"
#include "snapshot/rollback/rank/noted_call.h"

namespace belay::snapshot::rollback {
namespace {

int create_exclusively(int folder, const char* path, int flags, mode_t mode) {
  return static_cast<int>(noted_call(Call::of(SYS_openat, folder, path, flags, mode)));
}

int open_file(int folder, const char* given_path, int flags, mode_t mode) {
  ProcPath translated;
  const char* path = translate_proc_path(given_path, translated);
  const Call call = Call::of(SYS_openat, folder, path, flags, mode);
  return open_with_notes(call, [&] { return BELAY_HIDDEN(openat)(folder, path, flags, mode); });
}

mode_t mode_argument(int flags, va_list rest) {
  return (flags & O_CREAT) != 0 || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(rest, mode_t) : 0;
}

int flags_of_stream(std::string_view mode) {
  mode = mode.substr(0, mode.find(','));
  const int making = mode.starts_with('w') ? O_CREAT | O_TRUNC : mode.starts_with('a') ? O_CREAT | O_APPEND : 0;
  const int access = mode.find('+') != mode.npos ? O_RDWR : making != 0 ? O_WRONLY : O_RDONLY;
  return access | making | (making != 0 && mode.find('x') != mode.npos ? O_EXCL : 0);
}

// `open` takes the mode.
FILE* open_stream(const char* path, const char* mode, Borrowed<FILE*, const char*> open) {
  const int flags = flags_of_stream(mode);
  if ((flags & kOpenFlagsThatWrite) == 0 || path == nullptr) return open(mode);
  // stdio uses malloc and so cannot be guarded. It gets a file that exists, and a mode without the "x".
  char plain_mode[64] = {};
  if ((flags & O_EXCL) != 0) {
    const int fd = create_exclusively(AT_FDCWD, path, flags | O_CLOEXEC, DEFFILEMODE);
    if (fd < 0) return nullptr;
    arch::syscall(SYS_close, fd);
    const std::string_view given = std::string_view(mode).substr(0, sizeof plain_mode - 1);
    std::remove_copy(given.begin(), given.end(), plain_mode, 'x');
    mode = plain_mode;
  }
  FILE* stream = nullptr;
  open_with_notes(Call::of(SYS_openat, AT_FDCWD, path, flags & ~O_EXCL),
                  [&] { return (stream = open(mode)) != nullptr ? fileno(stream) : -1; });
  return stream;
}

// libc would choose the name and create the file in one step, before it could be noted.
int make_temporary(char* pattern, int suffix_length, Borrowed<int> create) {
  constexpr std::string_view kBlanks = "XXXXXX";
  constexpr std::string_view kLetters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789";
  const std::string_view whole(pattern);
  if (suffix_length < 0 || whole.size() < kBlanks.size() + suffix_length ||
      !whole.substr(0, whole.size() - suffix_length).ends_with(kBlanks)) {
    errno = EINVAL;
    return -1;
  }
  char* const blanks = pattern + whole.size() - suffix_length - kBlanks.size();
  int result = -1;
  for (int tries = 0; tries < TMP_MAX && result < 0 && (tries == 0 || errno == EEXIST); ++tries) {
    std::uint64_t random = tries;
    arch::syscall(SYS_getrandom, &random, sizeof random, 0);
    for (std::size_t i = 0; i < kBlanks.size(); ++i, random /= kLetters.size()) {
      blanks[i] = kLetters[random % kLetters.size()];
    }
    result = create();
  }
  return result;
}

}  // namespace

BELAY_EXPORT int openat(int folder, const char* path, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  const mode_t mode = mode_argument(flags, rest);
  va_end(rest);
  return open_file(folder, path, flags, mode);
}

BELAY_EXPORT int open(const char* path, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  const mode_t mode = mode_argument(flags, rest);
  va_end(rest);
  return open_file(AT_FDCWD, path, flags, mode);
}

// What _FORTIFY_SOURCE makes of a call without a mode.
BELAY_EXPORT int __open_2(const char* path, int flags) { return open_file(AT_FDCWD, path, flags, 0); }
BELAY_EXPORT int __openat_2(int folder, const char* path, int flags) { return open_file(folder, path, flags, 0); }

BELAY_EXPORT int creat(const char* path, mode_t mode) {
  return open_file(AT_FDCWD, path, O_WRONLY | O_CREAT | O_TRUNC, mode);
}

BELAY_EXPORT FILE* fopen(const char* given_path, const char* mode) {
  ProcPath translated;
  const char* path = translate_proc_path(given_path, translated);
  return open_stream(path, mode, [&](const char* how) { return BELAY_HIDDEN(fopen)(path, how); });
}

BELAY_EXPORT FILE* freopen(const char* given_path, const char* mode, FILE* stream) {
  ProcPath translated;
  const char* path = translate_proc_path(given_path, translated);
  forget_descriptor(fileno(stream));
  char own_path[48] = {};
  if (path == nullptr) fmt::format_to_n(own_path, sizeof own_path - 1, "/proc/thread-self/fd/{}", fileno(stream));
  fflush(stream);  // before the notes, in case it is the same file
  return open_stream(path != nullptr ? path : own_path, mode,
                     [&](const char* how) { return BELAY_HIDDEN(freopen)(path, how, stream); });
}

BELAY_EXPORT DIR* opendir(const char* path) {
  ProcPath translated;
  return BELAY_HIDDEN(opendir)(translate_proc_path(path, translated));
}

BELAY_EXPORT int mkostemps(char* pattern, int suffix_length, int flags) {
  const int all_flags = (flags & ~O_ACCMODE) | O_RDWR | O_CREAT | O_EXCL;
  return make_temporary(pattern, suffix_length,
                        [&] { return create_exclusively(AT_FDCWD, pattern, all_flags, S_IRUSR | S_IWUSR); });
}

BELAY_EXPORT int mkstemp(char* pattern) { return mkostemps(pattern, 0, 0); }
BELAY_EXPORT int mkostemp(char* pattern, int flags) { return mkostemps(pattern, 0, flags); }
BELAY_EXPORT int mkstemps(char* pattern, int suffix_length) { return mkostemps(pattern, suffix_length, 0); }

BELAY_EXPORT char* mkdtemp(char* pattern) noexcept {
  return make_temporary(pattern, 0, [&] { return mkdir(pattern, S_IRWXU); }) == 0 ? pattern : nullptr;
}

BELAY_ALIAS(open64, open);
BELAY_ALIAS(openat64, openat);
BELAY_ALIAS(__open64_2, __open_2);
BELAY_ALIAS(__openat64_2, __openat_2);
BELAY_ALIAS(creat64, creat);
BELAY_ALIAS(fopen64, fopen);
BELAY_ALIAS(freopen64, freopen);
BELAY_ALIAS(mkstemp64, mkstemp);
BELAY_ALIAS(mkostemp64, mkostemp);
BELAY_ALIAS(mkstemps64, mkstemps);
BELAY_ALIAS(mkostemps64, mkostemps);

}  // namespace belay::snapshot::rollback
