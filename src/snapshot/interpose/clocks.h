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
