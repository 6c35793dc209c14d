// The clocks that must not jump at a restore: the monotonic ones and CPU time. The application reads the
// kernel's plus an offset. The real-time clock is left alone.
#pragma once

#include <array>
#include <cstdint>
#include <ctime>

#include "snapshot/identity.h"

namespace belay::snapshot {

inline constexpr std::int64_t kNanosecondsPerSecond = 1'000'000'000;

constexpr std::int64_t to_nanoseconds(const timespec& time) {
  return time.tv_sec * kNanosecondsPerSecond + time.tv_nsec;
}
constexpr timespec to_timespec(std::int64_t nanoseconds) {
  return {nanoseconds / kNanosecondsPerSecond, nanoseconds % kNanosecondsPerSecond};
}

// Zero for the clocks that are left alone, and before any restore.
std::int64_t clock_offset(clockid_t clock);

// The id of a thread's CPU-time clock holds the id of the thread, as in the kernel's MAKE_THREAD_CPUCLOCK.
constexpr clockid_t clock_of_thread(pid_t thread) { return ~thread * 8 + 6; }
// Zero for any other clock.
constexpr pid_t thread_of_clock(clockid_t clock) { return clock < 0 && (clock & 7) == 6 ? ~(clock >> 3) : 0; }

bool has_created_timers();

// For the calling thread. Safe in a signal handler.
std::int64_t thread_cpu_time();
void continue_thread_cpu_time(std::int64_t from);

class SavedClocks {
 public:
  SavedClocks();
  void restore() const;

 private:
  std::array<std::int64_t, kSystemTime + 1> readings_{};
};

}  // namespace belay::snapshot
