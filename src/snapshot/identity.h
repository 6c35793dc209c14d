// A restored process has new ids and perhaps a new kernel, but the application goes on seeing its old process and
// thread ids and an unbroken monotonic clock: libc's functions are interposed, also for callers inside this library.
// All of this is safe in a signal handler, and before set_up().
#pragma once

#include <sys/types.h>

#include <arch/syscall.h>
#include <array>
#include <cstdint>

namespace belay::snapshot {

// The kernel's ids, for Belay's own use.
inline pid_t real_pid() { return static_cast<pid_t>(arch::syscall(SYS_getpid)); }
inline pid_t real_tid() { return static_cast<pid_t>(arch::syscall(SYS_gettid)); }

// CLOCK_MONOTONIC as the application sees it: after a restore it goes on from the checkpoint.
std::int64_t monotonic_nanoseconds();

// For whoever interposes a call that takes a path. Returns `path`, unless that is under /proc and names the process or
// a thread by an old id: then the right path, in `buffer`.
using ProcPath = std::array<char, 128>;
const char* translate_proc_path(const char* path, ProcPath& buffer);

}  // namespace belay::snapshot
