// The system calls that change files, and what must be noted before each. The interposers, libc's syscall() among them,
// come here for their own process, and belay-follow for another. Like files.h, this uses no malloc.
#pragma once

#include <sys/types.h>
#include <sys/uio.h>

#include <cstdint>
#include <string>
#include <vector>

#include "snapshot/rollback/undo/borrowed.h"
#include "snapshot/rollback/undo/recorder.h"

namespace belay::snapshot::rollback {

struct Call {
  long number = 0;
  long arguments[6] = {};

  template <class... Args>
  static Call of(long number, Args... arguments) {
    return {number, {(long)arguments...}};  // NOLINT(google-readability-casting): pointers and integers alike
  }
};

// A path as given to openat(), at an address of the caller's; with none, the descriptor itself.
struct Target {
  int fd = AT_FDCWD;
  const char* path = nullptr;
  bool follows_link = true;
};

inline constexpr off_t kAtPosition = -1;

struct Effect {
  enum Action : std::uint8_t {
    kNothing,
    kWrite,   // of `bytes` at `offset`, unless the descriptor appends
    kChange,  // destroys those bytes, if any, and may change the length
    kTouch,   // sets the times
    kAttributes,
    kOpen,  // with `flags`
    kCreate,
    kRemoveFile,
    kRemoveFolder,
    kRename,  // `source`, with `flags`
    kLink,    // to `source`
    kSubmit,  // `bytes` requests of Linux AIO, which are listed at `offset`
    kRing,    // makes an io_uring
  };
  Action action = kNothing;
  Target target;
  Target source;
  int flags = 0;
  off_t offset = 0;
  std::uint64_t bytes = 0;
};

// The thread that makes a call.
class Caller {
 public:
  Caller() = default;  // this one
  // Its members then throw Unreachable if the kernel keeps that thread's memory from this process.
  explicit Caller(pid_t thread) : thread_(thread) {}

  class Unreachable : public std::exception {};

  // False for a bad address of another thread's, and for null.
  bool peek(const void* address, void* into, std::size_t bytes) const;
  // Canonical; empty if the call is bound to fail.
  std::string name_of(const Target& target) const;

  // A descriptor of this process for the same file, or none.
  struct Reached {
    int fd = -1;
    Fd owned;
  };
  Reached reach(const Target& target) const;

  struct Access {
    bool writes = false;
    bool appends = false;
    std::uint64_t position = 0;
  };
  Access access(int fd) const;
  std::optional<struct statx> status_of(int fd) const;  // only the type and the identity
  std::vector<int> descriptors() const;

 private:
  std::string folder() const;
  std::string path_of(const Target& target) const;

  pid_t thread_ = 0;
};

// A call that may have an effect. If `mask` is set, it has none unless that argument has one of those bits.
struct CallFilter {
  long number;
  int argument = 0;
  std::uint32_t mask = 0;
};
std::vector<CallFilter> calls_with_effects();
bool has_effects(long number);

inline constexpr int kOpenFlagsThatWrite = O_WRONLY | O_RDWR | O_CREAT | O_TRUNC;
std::uint64_t total_bytes(const iovec* parts, long count, const Caller& caller = {});

Effect effect_of(const Call& call, const Caller& caller);

// Returns whether the call is going to create the file that it opens.
bool note_effect(Recorder& recorder, const Effect& effect, const Caller& caller);

// For a process whose writes cannot all be seen. All that they could overwrite is saved now, or when it is opened.
void prepare_for_unseen_writes(Recorder& recorder, const Caller& caller);

// Returns the offset from which writes to that descriptor need no more notes, as Recorder::before_write() does, or
// kCountsAppends.
inline constexpr std::uint64_t kCountsAppends = UINT64_MAX;
std::uint64_t note_write(Recorder& recorder, int fd, off_t offset, std::uint64_t bytes, const Caller& caller);

// A change is never made without its notes. `attempt` returns why they could not be written, or nothing if they were.
// This waits a while for room on a full disk. Returns 0, or reports and returns the error with which the call must
// fail.
int insist_on_notes(Borrowed<std::string> attempt);

}  // namespace belay::snapshot::rollback
