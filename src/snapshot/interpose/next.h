// The definitions that this folder's functions hide, which are usually libc's.
//
// An interposer of a cancellation point must have no destructor to run and must not be noexcept: the application's
// unwinder cannot call into this library's private C++ runtime.
#pragma once

#include <cstdint>

namespace belay::snapshot {

// clang-format off
#define BELAY_NEXT_FUNCTIONS(X)                                                                                       \
  X(clock_gettime) X(clock_nanosleep) X(epoll_pwait) X(epoll_wait) X(getrusage) X(poll) X(pthread_cancel)             \
  X(pthread_clockjoin_np) X(pthread_cond_clockwait) X(pthread_create) X(pthread_getaffinity_np) X(pthread_getattr_np) \
  X(pthread_getname_np) X(pthread_getschedparam) X(pthread_kill) X(pthread_mutex_clocklock)                           \
  X(pthread_rwlock_clockrdlock) X(pthread_rwlock_clockwrlock) X(pthread_setaffinity_np) X(pthread_setname_np)         \
  X(pthread_setschedparam) X(pthread_sigqueue) X(readlink) X(readlinkat) X(realpath) X(sched_getaffinity)             \
  X(sched_setaffinity) X(sem_clockwait) X(sigqueue) X(sigtimedwait) X(timer_create) X(timer_settime)                  \
  X(timerfd_settime) X(pthread_mutexattr_setprotocol) X(clock_getcpuclockid) X(clock_getres) X(stat) X(lstat)         \
  X(fstat) X(fstatat) X(statx)
// clang-format on

#define BELAY_NEXT_ENUMERATOR(name) name,
enum class Next : std::uint8_t { BELAY_NEXT_FUNCTIONS(BELAY_NEXT_ENUMERATOR) kCount };

// Looks the function up on first use, which takes the dynamic linker's lock.
void* next_function(Next which);
// So that the agent needs no look-up while threads are parked.
void look_up_next_functions();

#define BELAY_NEXT(name) \
  reinterpret_cast<decltype(&::name)>(belay::snapshot::next_function(belay::snapshot::Next::name))

}  // namespace belay::snapshot
