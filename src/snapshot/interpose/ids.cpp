#include "snapshot/interpose/ids.h"

#include <pthread.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <arch/context.h>
#include <arch/cpu.h>
#include <csignal>
#include <cstdarg>
#include <cstring>
#include <new>
#include <utility>

#include "base/export.h"
#include "base/system_call.h"
#include "snapshot/identity.h"
#include "snapshot/interpose/mutexes.h"
#include "snapshot/interpose/next.h"
#include "snapshot/interpose/waits.h"

namespace belay::snapshot {

constinit std::atomic<unsigned> restore_count = 0;

namespace {

struct ThreadId {
  pid_t known;
  pid_t kernel;
  ThreadId* next;
};

struct Identity {
  std::atomic<pid_t> known_pid;
  std::atomic<pid_t> kernel_pid;
  std::atomic<ThreadId*> threads;
  std::atomic<pid_t> invented;
};
constinit Identity identity{};
BELAY_THREAD_LOCAL pid_t renewed_tid = 0;

constexpr pid_t kAboveAllPids = 1 << 22;  // the kernel's PID_MAX_LIMIT

pid_t known_process(long call) {
  return within_one_life([&] {
    const auto pid = static_cast<pid_t>(arch::syscall(call));
    return pid == identity.kernel_pid ? identity.known_pid.load() : pid;
  });
}

pid_t known_thread() {
  return within_one_life([] {
    const pid_t tid = real_tid();
    return tid == renewed_tid ? arch::cached_tid(arch::thread_pointer()) : tid;
  });
}

// glibc's functions on a thread read its id from the control block. Changing that would break the locks that the thread
// takes meanwhile, so they get a copy.
template <class Call>
int with_kernel_id(pthread_t thread, Call call) {
  return unparked([&] {
    const pid_t known = arch::cached_tid(thread);
    if (kernel_id(known) == known) return call(thread);
    alignas(64) char copy[arch::kControlBlockBytes];
    std::memcpy(copy, reinterpret_cast<const void*>(thread), sizeof copy);
    arch::cached_tid(reinterpret_cast<std::uintptr_t>(copy)) = kernel_id(known);
    return call(reinterpret_cast<pthread_t>(copy));
  });
}

// Zero if the thread has kept its id.
pid_t moved_thread(pthread_t thread) {
  const pid_t known = arch::cached_tid(thread);
  return kernel_id(known) == known ? 0 : kernel_id(known);
}

struct ThreadStart {
  void* (*routine)(void*);
  void* argument;
};

// The kernel may give a new thread the id that a restored one still goes by. glibc's locks would take them for one.
void* start_thread_after_restore(void* erased) {
  const ThreadStart start = *static_cast<ThreadStart*>(erased);
  delete static_cast<ThreadStart*>(erased);
  unparked([]() noexcept {
    pid_t& tid = arch::cached_tid(arch::thread_pointer());
    if (renewed_tid != 0 || kernel_id(tid) == tid) return false;
    tid = kAboveAllPids + ++identity.invented;
    renew_thread_id();
    return true;
  });
  return start.routine(start.argument);
}

bool is_child(pid_t id) {
  siginfo_t info{};
  return arch::syscall(SYS_waitid, P_PID, id, &info, WEXITED | WNOHANG | WNOWAIT | __WALL, nullptr) == 0;
}

// For kill(), where minus an id stands for the group that it leads.
pid_t kernel_target(pid_t id) { return id < -1 ? -kernel_process_id(-id) : kernel_process_id(id); }

using Translation = pid_t (*)(pid_t);

// Translates the first two arguments, unless the translation is null.
long call_with_ids(long number, long (&arguments)[6], Translation first, Translation second = nullptr) {
  return unparked([&] {
    if (first) arguments[0] = first(static_cast<pid_t>(arguments[0]));
    if (second) arguments[1] = second(static_cast<pid_t>(arguments[1]));
    return arch::belay_rewindable_syscall(number, arguments);
  });
}

long translated_syscall(long number, long (&arguments)[6]) {
  switch (number) {
    case SYS_getpid:
    case SYS_getppid: return known_process(number);
    case SYS_gettid: return known_thread();
    case SYS_kill: return call_with_ids(number, arguments, kernel_target);
    case SYS_tkill: return call_with_ids(number, arguments, kernel_id);
    case SYS_tgkill:
    case SYS_rt_tgsigqueueinfo: return call_with_ids(number, arguments, kernel_process_id, kernel_id);
    case SYS_getpriority:
    case SYS_setpriority: {
      const bool of_a_user = static_cast<int>(arguments[0]) == PRIO_USER;
      return call_with_ids(number, arguments, nullptr, of_a_user ? nullptr : kernel_process_id);
    }
    case SYS_setpgid: return call_with_ids(number, arguments, kernel_process_id, kernel_process_id);
    case SYS_getpgid:
    case SYS_getsid:
    case SYS_pidfd_open:
    case SYS_prlimit64:
    case SYS_rt_sigqueueinfo:
    case SYS_sched_getaffinity:
    case SYS_sched_getattr:
    case SYS_sched_getparam:
    case SYS_sched_getscheduler:
    case SYS_sched_setaffinity:
    case SYS_sched_setattr:
    case SYS_sched_setparam:
    case SYS_sched_setscheduler: return call_with_ids(number, arguments, kernel_process_id);
    case SYS_futex: return timed_futex(arguments);
    default: return (syscall_filter ? syscall_filter : arch::belay_rewindable_syscall)(number, arguments);
  }
}

}  // namespace

void note_identity() { identity.known_pid = identity.kernel_pid = real_pid(); }

void renew_process_id() {
  identity.kernel_pid = real_pid();
  for (ThreadId* thread = identity.threads.exchange(nullptr); thread;) delete std::exchange(thread, thread->next);
  ++restore_count;
}

void renew_thread_id() {
  watch_robust_mutexes();
  renewed_tid = real_tid();
  auto* thread = new ThreadId{arch::cached_tid(arch::thread_pointer()), renewed_tid, identity.threads};
  while (!identity.threads.compare_exchange_weak(thread->next, thread)) {
  }
}

pid_t kernel_id(pid_t id) {
  if (id == identity.known_pid) return identity.kernel_pid;
  for (const ThreadId* thread = identity.threads; thread; thread = thread->next) {
    if (thread->known == id) return thread->kernel;
  }
  return id;
}

pid_t kernel_process_id(pid_t id) {
  const pid_t translated = kernel_id(id);
  return translated == id || id == real_pid() || is_child(id) ? id : translated;
}

BELAY_EXPORT pid_t getpid() noexcept { return known_process(SYS_getpid); }
BELAY_EXPORT pid_t getppid() noexcept { return known_process(SYS_getppid); }
BELAY_EXPORT pid_t gettid() noexcept { return known_thread(); }

// Like libc's, it reads six arguments however many were passed, which AddressSanitizer would report.
BELAY_EXPORT __attribute__((no_sanitize_address)) long syscall(long number, ...) noexcept {
  long arguments[6];
  va_list list;
  va_start(list, number);
  for (long& argument : arguments) argument = va_arg(list, long);
  va_end(list);
  return as_libc_result(translated_syscall(number, arguments));
}

// libc's functions of these names are no more than their system calls.
#define BELAY_BY_SYSCALL(name, call, parameters, ...) \
  BELAY_EXPORT int name parameters noexcept { return static_cast<int>(syscall(call, __VA_ARGS__)); }

BELAY_BY_SYSCALL(kill, SYS_kill, (pid_t id, int signal), id, signal)
BELAY_BY_SYSCALL(getpgid, SYS_getpgid, (pid_t id), id)
BELAY_BY_SYSCALL(setpgid, SYS_setpgid, (pid_t id, pid_t group), id, group)
BELAY_BY_SYSCALL(getsid, SYS_getsid, (pid_t id), id)
BELAY_BY_SYSCALL(setpriority, SYS_setpriority, (__priority_which_t kind, id_t id, int value), kind, id, value)
BELAY_BY_SYSCALL(prlimit, SYS_prlimit64, (pid_t id, __rlimit_resource which, const rlimit* limit, rlimit* old), id,
                 which, limit, old)
BELAY_BY_SYSCALL(prlimit64, SYS_prlimit64, (pid_t id, __rlimit_resource which, const rlimit64* limit, rlimit64* old),
                 id, which, limit, old)
BELAY_BY_SYSCALL(sched_getparam, SYS_sched_getparam, (pid_t id, sched_param* value), id, value)
BELAY_BY_SYSCALL(sched_setparam, SYS_sched_setparam, (pid_t id, const sched_param* value), id, value)
BELAY_BY_SYSCALL(sched_getscheduler, SYS_sched_getscheduler, (pid_t id), id)
BELAY_BY_SYSCALL(sched_setscheduler, SYS_sched_setscheduler, (pid_t id, int policy, const sched_param* value), id,
                 policy, value)

BELAY_EXPORT int tgkill(pid_t pid, pid_t tid, int signal) {
  return static_cast<int>(syscall(SYS_tgkill, pid, tid, signal));
}

BELAY_EXPORT int killpg(pid_t group, int signal) noexcept {
  return group < 0 ? static_cast<int>(as_libc_result(-EINVAL)) : kill(-group, signal);
}

// The kernel answers with a positive number, to tell it from an error.
BELAY_EXPORT int getpriority(__priority_which_t kind, id_t id) noexcept {
  const auto answer = static_cast<int>(syscall(SYS_getpriority, kind, id));
  return answer < 0 ? answer : PRIO_MAX - answer;
}

BELAY_EXPORT int sigqueue(pid_t pid, int signal, sigval value) noexcept {
  return unparked([&] { return BELAY_NEXT(sigqueue)(kernel_process_id(pid), signal, value); });
}

BELAY_EXPORT int sched_getaffinity(pid_t id, std::size_t size, cpu_set_t* set) noexcept {
  return unparked([&] { return BELAY_NEXT(sched_getaffinity)(kernel_process_id(id), size, set); });
}

BELAY_EXPORT int sched_setaffinity(pid_t id, std::size_t size, const cpu_set_t* set) noexcept {
  return unparked([&] { return BELAY_NEXT(sched_setaffinity)(kernel_process_id(id), size, set); });
}

BELAY_EXPORT int pthread_create(pthread_t* thread, const pthread_attr_t* attributes, void* (*routine)(void*),
                                void* argument) noexcept {
  if (restore_count == 0) return BELAY_NEXT(pthread_create)(thread, attributes, routine, argument);
  auto* start = new (std::nothrow) ThreadStart{routine, argument};
  if (!start) return EAGAIN;
  const int error = BELAY_NEXT(pthread_create)(thread, attributes, start_thread_after_restore, start);
  if (error) delete start;
  return error;
}

// To a thread itself, glibc's function sends by the kernel's id. To another, it blocks all signals first.
BELAY_EXPORT int pthread_kill(pthread_t thread, int signal) noexcept {
  if (thread == pthread_self() || signal == kParkSignal) return BELAY_NEXT(pthread_kill)(thread, signal);
  return unparked([&] {
    const pid_t tid = moved_thread(thread);
    if (tid == 0) return BELAY_NEXT(pthread_kill)(thread, signal);
    const long result = arch::syscall(SYS_tgkill, real_pid(), tid, signal);
    return result == -ESRCH ? 0 : static_cast<int>(-result);
  });
}

// glibc's function marks the thread, and fails if it must also signal it.
BELAY_EXPORT int pthread_cancel(pthread_t thread) {
  constexpr int kCancelSignal = 32;
  const int error = BELAY_NEXT(pthread_cancel)(thread);
  if (error != ESRCH) return error;
  return unparked([&] {
    const pid_t tid = moved_thread(thread);
    if (tid != 0) arch::syscall(SYS_tgkill, real_pid(), tid, kCancelSignal);
    return tid != 0 ? 0 : error;
  });
}

#define BELAY_ON_THREAD(name, parameters, ...)                                                              \
  BELAY_EXPORT int name parameters noexcept {                                                               \
    return with_kernel_id(thread, [&](pthread_t target) { return BELAY_NEXT(name)(target, __VA_ARGS__); }); \
  }

BELAY_ON_THREAD(pthread_getaffinity_np, (pthread_t thread, std::size_t size, cpu_set_t* set), size, set)
BELAY_ON_THREAD(pthread_setaffinity_np, (pthread_t thread, std::size_t size, const cpu_set_t* set), size, set)
BELAY_ON_THREAD(pthread_getattr_np, (pthread_t thread, pthread_attr_t* attributes), attributes)
BELAY_ON_THREAD(pthread_getname_np, (pthread_t thread, char* name, std::size_t size), name, size)
BELAY_ON_THREAD(pthread_setname_np, (pthread_t thread, const char* name), name)
BELAY_ON_THREAD(pthread_getschedparam, (pthread_t thread, int* policy, sched_param* parameter), policy, parameter)
BELAY_ON_THREAD(pthread_setschedparam, (pthread_t thread, int policy, const sched_param* parameter), policy, parameter)
BELAY_ON_THREAD(pthread_sigqueue, (pthread_t thread, int signal, const sigval value), signal, value)

}  // namespace belay::snapshot
