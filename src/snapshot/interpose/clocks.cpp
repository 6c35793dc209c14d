#include "snapshot/interpose/clocks.h"

#include <sys/resource.h>
#include <sys/time.h>
#include <sys/timerfd.h>
#include <sys/times.h>
#include <unistd.h>

#include <arch/context.h>
#include <arch/cpu.h>
#include <algorithm>

#include "base/export.h"
#include "snapshot/interpose/ids.h"
#include "snapshot/interpose/next.h"

namespace belay::snapshot {
namespace {

constexpr int kKeptClocks[] = {CLOCK_MONOTONIC, CLOCK_MONOTONIC_RAW,      CLOCK_MONOTONIC_COARSE,
                               CLOCK_BOOTTIME,  CLOCK_PROCESS_CPUTIME_ID, kUserTime,
                               kSystemTime};
constexpr std::int64_t kNanosecondsPerTick = 10'000'000;  // the kernel's USER_HZ is 100

constinit std::atomic<std::int64_t> clock_offsets[kSystemTime + 1] = {};
BELAY_THREAD_LOCAL std::int64_t thread_time_offset = 0;
constinit std::atomic<bool> created_timers = false;

// pthread_getcpuclockid() makes a clock from the id that the application knows, so that it outlasts a restore.
clockid_t kernel_clock(clockid_t clock) {
  const pid_t thread = thread_of_clock(clock);
  if (thread == 0) return clock;
  if (thread == arch::cached_tid(arch::thread_pointer())) return CLOCK_THREAD_CPUTIME_ID;
  return clock_of_thread(kernel_id(thread));
}

// These two add the offset, and leave out the filter.
int read_clock(clockid_t clock, timespec& time) {
  return within_one_life([&] {
    const clockid_t translated = kernel_clock(clock);
    const int result = BELAY_NEXT(clock_gettime)(translated, &time);
    const std::int64_t offset = clock_offset(translated);
    if (result == 0 && offset != 0) time = to_timespec(to_nanoseconds(time) + offset);
    return result;
  });
}

std::int64_t reading_of(int which) {
  if (which != kUserTime && which != kSystemTime) {
    timespec now{};
    read_clock(which, now);
    return to_nanoseconds(now);
  }
  return within_one_life([&] {
    rusage usage{};
    arch::syscall(SYS_getrusage, RUSAGE_SELF, &usage);
    const timeval& time = which == kUserTime ? usage.ru_utime : usage.ru_stime;
    return to_nanoseconds({time.tv_sec, time.tv_usec * 1000}) + clock_offsets[which];
  });
}

std::int64_t shown(int which) { return clock_filter ? clock_filter(which, reading_of(which)) : reading_of(which); }

timeval to_timeval(std::int64_t nanoseconds) {
  const timespec time = to_timespec(nanoseconds);
  return {time.tv_sec, time.tv_nsec / 1000};
}

// Linux allows null for some parameters that glibc declares never to be.
template <class T>
T* perhaps_null(T* pointer) {
  T* volatile unknown = pointer;
  return unknown;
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

std::int64_t monotonic_nanoseconds() { return reading_of(CLOCK_MONOTONIC); }

void advance_clock(int which, std::int64_t at_least) {
  const auto lag = [&] { return std::max<std::int64_t>(0, at_least - reading_of(which)); };
  if (which == CLOCK_THREAD_CPUTIME_ID) thread_time_offset += lag();
  if (std::ranges::count(kKeptClocks, which)) clock_offsets[which] += lag();
}

bool has_created_timers() { return created_timers; }

std::int64_t thread_cpu_time() { return reading_of(CLOCK_THREAD_CPUTIME_ID); }
void continue_thread_cpu_time(std::int64_t from) { thread_time_offset += from - thread_cpu_time(); }

SavedClocks::SavedClocks() {
  for (const int which : kKeptClocks) readings_[which] = reading_of(which);
}

void SavedClocks::restore() const {
  for (const int which : kKeptClocks) clock_offsets[which] += readings_[which] - reading_of(which);
}

BELAY_EXPORT int clock_gettime(clockid_t clock, timespec* time) noexcept {
  const int result = read_clock(clock, *time);
  if (result == 0 && clock_filter && clock >= 0 && clock <= CLOCK_TAI) {
    *time = to_timespec(clock_filter(clock, to_nanoseconds(*time)));
  }
  return result;
}

BELAY_EXPORT int clock_getres(clockid_t clock, timespec* step) noexcept {
  return within_one_life([&] { return BELAY_NEXT(clock_getres)(kernel_clock(clock), step); });
}

BELAY_EXPORT int clock_getcpuclockid(pid_t pid, clockid_t* clock) noexcept {
  if (pid != 0 && pid != getpid()) return BELAY_NEXT(clock_getcpuclockid)(pid, clock);
  *clock = CLOCK_PROCESS_CPUTIME_ID;
  return 0;
}

BELAY_EXPORT int gettimeofday(timeval* time, void* zone) noexcept {
  if (zone) arch::syscall(SYS_gettimeofday, nullptr, zone);
  if (perhaps_null(time)) *time = to_timeval(shown(CLOCK_REALTIME));
  return 0;
}

// The coarse clock is the one that the kernel's time() reads, and that stamps files.
BELAY_EXPORT time_t time(time_t* result) noexcept {
  const time_t now = shown(CLOCK_REALTIME_COARSE) / kNanosecondsPerSecond;
  if (result) *result = now;
  return now;
}

BELAY_EXPORT int timespec_get(timespec* time, int base) noexcept {
  return base > 0 && base <= 4 && clock_gettime(base - TIME_UTC, time) == 0 ? base : 0;  // as glibc numbers them
}

BELAY_EXPORT clock_t clock() noexcept {
  return shown(CLOCK_PROCESS_CPUTIME_ID) / (kNanosecondsPerSecond / CLOCKS_PER_SEC);
}

BELAY_EXPORT int getrusage(int who, rusage* usage) noexcept {
  const int result = BELAY_NEXT(getrusage)(who, usage);
  if (result == 0 && who == RUSAGE_SELF) {
    usage->ru_utime = to_timeval(shown(kUserTime));
    usage->ru_stime = to_timeval(shown(kSystemTime));
  }
  return result;
}

// Its result counts from an arbitrary point.
BELAY_EXPORT clock_t times(tms* spent) noexcept {
  if (perhaps_null(spent)) {
    arch::syscall(SYS_times, spent);
    spent->tms_utime = shown(kUserTime) / kNanosecondsPerTick;
    spent->tms_stime = shown(kSystemTime) / kNanosecondsPerTick;
  }
  return shown(CLOCK_MONOTONIC) / kNanosecondsPerTick;
}

BELAY_EXPORT int timer_create(clockid_t clock, sigevent* event, timer_t* timer) noexcept {
  created_timers = true;
  const auto create = [&] {
    // By its id, or the kernel's list of timers would not say which thread's clock this is.
    const clockid_t translated = kernel_clock(clock);
    const clockid_t named = translated == CLOCK_THREAD_CPUTIME_ID ? clock_of_thread(real_tid()) : translated;
    if (!event || event->sigev_notify != SIGEV_THREAD_ID) return BELAY_NEXT(timer_create)(named, event, timer);
    sigevent for_thread = *event;
    for_thread._sigev_un._tid = kernel_id(event->_sigev_un._tid);
    return BELAY_NEXT(timer_create)(named, &for_thread, timer);
  };
  // For SIGEV_THREAD glibc takes locks, which a parked thread may hold.
  return event && event->sigev_notify == SIGEV_THREAD ? create() : unparked(create);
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
