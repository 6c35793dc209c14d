#include "snapshot/interpose/waits.h"

#include <linux/futex.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/epoll.h>
#include <threads.h>
#include <unistd.h>

#include "base/export.h"
#include "snapshot/identity.h"
#include "snapshot/interpose/clocks.h"
#include "snapshot/interpose/ids.h"
#include "snapshot/interpose/next.h"

extern "C" [[noreturn]] void __chk_fail();

namespace belay::snapshot {
namespace {

struct Timeout {
  enum class Kind : std::uint8_t { kNone, kDeadline, kRelative } kind;
  clockid_t clock;
  std::int64_t deadline;  // on the application's clock
  timespec for_kernel;
};
BELAY_THREAD_LOCAL Timeout current_timeout{};

constexpr std::int64_t kNanosecondsPerMillisecond = 1'000'000;

void aim_timeout() {
  Timeout& timeout = current_timeout;
  if (timeout.kind == Timeout::Kind::kNone) return;
  const std::int64_t origin =
      timeout.kind == Timeout::Kind::kDeadline ? clock_offset(timeout.clock) : monotonic_nanoseconds();
  timeout.for_kernel = to_timespec(std::max<std::int64_t>(0, timeout.deadline - origin));
}

// `call` gets the time to pass on. The outer timeout belongs to a wait that a signal handler has interrupted.
template <class Call>
auto with_timeout(const Timeout& timeout, Call call) {
  const Timeout outer = current_timeout;
  within_one_life([&] {
    current_timeout = timeout;
    if (timeout.kind == Timeout::Kind::kDeadline) aim_timeout();
    std::atomic_signal_fence(std::memory_order_seq_cst);
    return true;
  });
  const auto result = call(&current_timeout.for_kernel);
  current_timeout = outer;
  return result;
}

// Invalid times are for the kernel to refuse, and a century may as well be for ever.
bool is_finite(const timespec* time) {
  return time && time->tv_sec >= 0 && time->tv_sec < (1LL << 32) && time->tv_nsec >= 0 &&
         time->tv_nsec < kNanosecondsPerSecond;
}

template <class Call>
auto wait_until(clockid_t clock, const timespec* deadline, Call call) {
  if (!is_finite(deadline)) return call(deadline);
  return with_timeout({Timeout::Kind::kDeadline, clock, to_nanoseconds(*deadline), {}}, call);
}

template <class Call>
auto wait_for(const timespec* duration, Call call) {
  if (!is_finite(duration)) return call(duration);
  const std::int64_t deadline = monotonic_nanoseconds() + to_nanoseconds(*duration);
  return with_timeout({Timeout::Kind::kRelative, CLOCK_MONOTONIC, deadline, *duration}, call);
}

// These calls take their timeout in a register, which refresh_timeout() changes.
template <class Call>
int wait_milliseconds(int milliseconds, Call call) {
  if (milliseconds <= 0) return with_timeout({}, [&](const timespec*) { return call(); });
  const timespec duration = to_timespec(milliseconds * kNanosecondsPerMillisecond);
  return wait_for(&duration, [&](const timespec*) { return call(); });
}

}  // namespace

void refresh_timeout(arch::SignalFrame frame, long call) {
  aim_timeout();
  if (current_timeout.kind != Timeout::Kind::kRelative) return;
  const long left =
      (to_nanoseconds(current_timeout.for_kernel) + kNanosecondsPerMillisecond - 1) / kNanosecondsPerMillisecond;
  if (call == SYS_poll) frame.set_argument(2, left);
  if (call == SYS_epoll_wait || call == SYS_epoll_pwait) frame.set_argument(3, left);
}

long timed_futex(long (&arguments)[6]) {
  const auto* time = reinterpret_cast<const timespec*>(arguments[3]);
  const auto call = [&](const timespec* translated) {
    arguments[3] = reinterpret_cast<long>(translated);
    return arch::belay_rewindable_syscall(SYS_futex, arguments);
  };
  const int operation = static_cast<int>(arguments[1]) & ~FUTEX_PRIVATE_FLAG;
  if (operation == FUTEX_WAIT) return wait_for(time, call);
  return operation == FUTEX_WAIT_BITSET ? wait_until(CLOCK_MONOTONIC, time, call) : call(time);
}

BELAY_EXPORT int clock_nanosleep(clockid_t clock, int flags, const timespec* time, timespec* left) {
  const auto call = [&](const timespec* translated) {
    return BELAY_NEXT(clock_nanosleep)(clock, flags, translated, left);
  };
  return flags & TIMER_ABSTIME ? wait_until(clock, time, call) : wait_for(time, call);
}

BELAY_EXPORT int nanosleep(const timespec* duration, timespec* left) {
  const int error = clock_nanosleep(CLOCK_REALTIME, 0, duration, left);
  if (error) errno = error;
  return error ? -1 : 0;
}

BELAY_EXPORT int thrd_sleep(const timespec* duration, timespec* left) {
  const int error = clock_nanosleep(CLOCK_REALTIME, 0, duration, left);
  return error == 0 ? 0 : error == EINTR ? -1 : -2;
}

BELAY_EXPORT int usleep(useconds_t microseconds) {
  const timespec duration = to_timespec(microseconds * std::int64_t{1000});
  return nanosleep(&duration, nullptr);
}

BELAY_EXPORT int poll(pollfd* fds, nfds_t count, int milliseconds) {
  return wait_milliseconds(milliseconds, [&] { return BELAY_NEXT(poll)(fds, count, milliseconds); });
}

BELAY_EXPORT int __poll_chk(pollfd* fds, nfds_t count, int milliseconds, std::size_t bytes) {
  if (bytes / sizeof *fds < count) __chk_fail();
  return poll(fds, count, milliseconds);
}

BELAY_EXPORT int epoll_wait(int fd, epoll_event* events, int most, int milliseconds) {
  return wait_milliseconds(milliseconds, [&] { return BELAY_NEXT(epoll_wait)(fd, events, most, milliseconds); });
}

BELAY_EXPORT int epoll_pwait(int fd, epoll_event* events, int most, int milliseconds, const sigset_t* mask) {
  return wait_milliseconds(milliseconds, [&] { return BELAY_NEXT(epoll_pwait)(fd, events, most, milliseconds, mask); });
}

BELAY_EXPORT int sigtimedwait(const sigset_t* set, siginfo_t* info, const timespec* duration) {
  return wait_for(duration, [&](const timespec* left) { return BELAY_NEXT(sigtimedwait)(set, info, left); });
}

// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define BELAY_UNTIL(name, ...) \
  wait_until(clock, deadline, [&](const timespec* time) { return BELAY_NEXT(name)(__VA_ARGS__, clock, time); })

BELAY_EXPORT int sem_clockwait(sem_t* semaphore, clockid_t clock, const timespec* deadline) {
  return BELAY_UNTIL(sem_clockwait, semaphore);
}

BELAY_EXPORT int pthread_cond_clockwait(pthread_cond_t* condition, pthread_mutex_t* mutex, clockid_t clock,
                                        const timespec* deadline) {
  return BELAY_UNTIL(pthread_cond_clockwait, condition, mutex);
}

BELAY_EXPORT int pthread_cond_timedwait(pthread_cond_t* condition, pthread_mutex_t* mutex, const timespec* deadline) {
  constexpr unsigned kMonotonicBit = 2;  // glibc's __PTHREAD_COND_CLOCK_MONOTONIC_MASK
  const bool monotonic = __atomic_load_n(&condition->__data.__wrefs, __ATOMIC_RELAXED) & kMonotonicBit;
  return pthread_cond_clockwait(condition, mutex, monotonic ? CLOCK_MONOTONIC : CLOCK_REALTIME, deadline);
}

BELAY_EXPORT int pthread_mutex_clocklock(pthread_mutex_t* mutex, clockid_t clock, const timespec* deadline) noexcept {
  return BELAY_UNTIL(pthread_mutex_clocklock, mutex);
}

BELAY_EXPORT int pthread_rwlock_clockrdlock(pthread_rwlock_t* lock, clockid_t clock,
                                            const timespec* deadline) noexcept {
  return BELAY_UNTIL(pthread_rwlock_clockrdlock, lock);
}

BELAY_EXPORT int pthread_rwlock_clockwrlock(pthread_rwlock_t* lock, clockid_t clock,
                                            const timespec* deadline) noexcept {
  return BELAY_UNTIL(pthread_rwlock_clockwrlock, lock);
}

BELAY_EXPORT int pthread_clockjoin_np(pthread_t thread, void** result, clockid_t clock, const timespec* deadline) {
  return BELAY_UNTIL(pthread_clockjoin_np, thread, result);
}

}  // namespace belay::snapshot
