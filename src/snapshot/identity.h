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

// A clock is named by its clockid_t, or by one of these for the two parts of the process's CPU time.
inline constexpr int kUserTime = 12;
inline constexpr int kSystemTime = 13;

// If set, every reading that the application takes goes through this. It may block, and a restore may fall inside it.
using ClockFilter = std::int64_t (*)(int which, std::int64_t nanoseconds);
inline constinit ClockFilter clock_filter = nullptr;

// Sets a clock forward, if need be, so that it reads at least that. The real-time clocks are left alone.
void advance_clock(int which, std::int64_t at_least);

// If set, libc's syscall() goes through this for all that it does not translate. It returns as the kernel does.
using SyscallFilter = long (*)(long number, const long (&arguments)[6]);
inline constinit SyscallFilter syscall_filter = nullptr;

// For whoever interposes a call that takes a path. Returns `path`, unless that is under /proc and names the process or
// a thread by an old id: then the right path, in `buffer`.
using ProcPath = std::array<char, 128>;
const char* translate_proc_path(const char* path, ProcPath& buffer);

}  // namespace belay::snapshot
