// Sleeping on a word of memory, which may be shared between processes. No interposer sees these calls, and they are
// safe in a signal handler. A wait may end early for any reason.
#pragma once

#include <linux/futex.h>

#include <atomic>
#include <climits>
#include <cstdint>
#include <ctime>

#include "arch/syscall.h"

namespace belay {

inline void futex_wait(const std::atomic<std::uint32_t>& word, std::uint32_t expected, std::int64_t nanoseconds) {
  const timespec timeout{nanoseconds / 1'000'000'000, nanoseconds % 1'000'000'000};
  arch::syscall(SYS_futex, &word, FUTEX_WAIT, expected, &timeout);
}

inline void futex_wake(const std::atomic<std::uint32_t>& word, int waiters = INT_MAX) {
  arch::syscall(SYS_futex, &word, FUTEX_WAKE, waiters);
}

}  // namespace belay
