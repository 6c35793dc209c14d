#include "snapshot/interpose/clocks.h"

#include <sys/resource.h>
#include <sys/timerfd.h>
#include <sys/times.h>

#include <algorithm>

#include "base/export.h"
#include "snapshot/identity.h"
#include "snapshot/interpose/ids.h"
#include "snapshot/interpose/next.h"

namespace belay::snapshot {
namespace {

constexpr clockid_t kKeptClocks[] = {CLOCK_MONOTONIC, CLOCK_MONOTONIC_RAW, CLOCK_MONOTONIC_COARSE, CLOCK_BOOTTIME,
                                     CLOCK_PROCESS_CPUTIME_ID};
constexpr std::int64_t kNanosecondsPerTick = 10'000'000;  // the kernel's USER_HZ is 100

constinit std::atomic<std::int64_t> clock_offsets[CLOCK_BOOTTIME + 1] = {};
constinit std::atomic<std::int64_t> user_time_offset = 0;
constinit std::atomic<std::int64_t> system_time_offset = 0;
BELAY_THREAD_LOCAL std::int64_t thread_time_offset = 0;

std::int64_t read_clock(clockid_t clock) {
  timespec now{};
  clock_gettime(clock, &now);
  return to_nanoseconds(now);
}

std::int64_t nanoseconds_of(const timeval& time) { return to_nanoseconds({time.tv_sec, time.tv_usec * 1000}); }

void add_time(timeval& time, std::int64_t nanoseconds) {
  const timespec later = to_timespec(nanoseconds_of(time) + nanoseconds);
  time = {later.tv_sec, later.tv_nsec / 1000};
}

// A timer does not tell its clock, but its deadline does: no host has been up since 2001.
itimerspec in_kernel_time(itimerspec setting, bool absolute) {
  if (!absolute || setting.it_value.tv_sec < 0 || setting.it_value.tv_sec >= 1'000'000'000) return setting;
  if (const std::int64_t deadline = to_nanoseconds(setting.it_value); deadline > 0 && restore_count != 0) {
    setting.it_value = to_timespec(std::max<std::int64_t>(1, deadline - clock_offset(CLOCK_MONOTONIC)));
  }
  return setting;
}

}  // namespace

std::int64_t clock_offset(clockid_t clock) {
  if (clock == CLOCK_THREAD_CPUTIME_ID) return thread_time_offset;
  return clock >= 0 && clock <= CLOCK_BOOTTIME ? clock_offsets[clock].load(std::memory_order_relaxed) : 0;
}

std::int64_t monotonic_nanoseconds() { return read_clock(CLOCK_MONOTONIC); }

std::int64_t thread_cpu_time() { return read_clock(CLOCK_THREAD_CPUTIME_ID); }
void continue_thread_cpu_time(std::int64_t from) { thread_time_offset += from - thread_cpu_time(); }

SavedClocks::SavedClocks() {
  for (const clockid_t clock : kKeptClocks) readings_[clock] = read_clock(clock);
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  user_time_ = nanoseconds_of(usage.ru_utime);
  system_time_ = nanoseconds_of(usage.ru_stime);
}

void SavedClocks::restore() const {
  const SavedClocks now;
  for (const clockid_t clock : kKeptClocks) clock_offsets[clock] += readings_[clock] - now.readings_[clock];
  user_time_offset += user_time_ - now.user_time_;
  system_time_offset += system_time_ - now.system_time_;
}

BELAY_EXPORT int clock_gettime(clockid_t clock, timespec* time) noexcept {
  return within_one_life([&] {
    const int result = BELAY_NEXT(clock_gettime)(clock, time);
    const std::int64_t offset = clock_offset(clock);
    if (result == 0 && offset != 0) *time = to_timespec(to_nanoseconds(*time) + offset);
    return result;
  });
}

BELAY_EXPORT clock_t clock() noexcept {
  return within_one_life([] {
    return BELAY_NEXT(clock)() + clock_offset(CLOCK_PROCESS_CPUTIME_ID) / (kNanosecondsPerSecond / CLOCKS_PER_SEC);
  });
}

BELAY_EXPORT int getrusage(int who, rusage* usage) noexcept {
  return within_one_life([&] {
    const int result = BELAY_NEXT(getrusage)(who, usage);
    if (result == 0 && who == RUSAGE_SELF) {
      add_time(usage->ru_utime, user_time_offset);
      add_time(usage->ru_stime, system_time_offset);
    }
    return result;
  });
}

BELAY_EXPORT clock_t times(tms* spent) noexcept {
  tms kept{};
  const clock_t ticks = within_one_life([&] {
    const clock_t elapsed = BELAY_NEXT(times)(&kept);
    kept.tms_utime += (user_time_offset + kNanosecondsPerTick - 1) / kNanosecondsPerTick;
    kept.tms_stime += (system_time_offset + kNanosecondsPerTick - 1) / kNanosecondsPerTick;
    return elapsed + clock_offset(CLOCK_MONOTONIC) / kNanosecondsPerTick;
  });
  tms* volatile wanted = spent;  // Linux allows null, though the declaration does not
  if (wanted) *wanted = kept;
  return ticks;
}

BELAY_EXPORT int timer_settime(timer_t timer, int flags, const itimerspec* setting, itimerspec* old) noexcept {
  return unparked([&] {
    const itimerspec translated = in_kernel_time(*setting, flags & TIMER_ABSTIME);
    return BELAY_NEXT(timer_settime)(timer, flags, &translated, old);
  });
}

BELAY_EXPORT int timerfd_settime(int fd, int flags, const itimerspec* setting, itimerspec* old) noexcept {
  return unparked([&] {
    const itimerspec translated = in_kernel_time(*setting, flags & TFD_TIMER_ABSTIME);
    return BELAY_NEXT(timerfd_settime)(fd, flags, &translated, old);
  });
}

}  // namespace belay::snapshot
