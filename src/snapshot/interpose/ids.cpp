#include "snapshot/interpose/ids.h"

#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

#include <arch/context.h>
#include <arch/cpu.h>
#include <csignal>
#include <cstdarg>
#include <cstring>

#include "base/error.h"
#include "base/export.h"
#include "snapshot/identity.h"
#include "snapshot/interpose/mutexes.h"
#include "snapshot/interpose/next.h"
#include "snapshot/interpose/waits.h"
#include "snapshot/proc/proc.h"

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
  std::atomic<bool> created_timers;
  const std::string* program;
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

long with_errno(long result) {
  if (result >= 0 || result < -4095) return result;
  errno = static_cast<int>(-result);
  return -1;
}

// The first `count` arguments are ids.
long call_with_ids(long number, int count, long (&arguments)[6]) {
  return unparked([&] {
    for (int i = 0; i < count; ++i) arguments[i] = kernel_id(static_cast<pid_t>(arguments[i]));
    return arch::belay_rewindable_syscall(number, arguments);
  });
}

long translated_syscall(long number, long (&arguments)[6]) {
  switch (number) {
    case SYS_getpid:
    case SYS_getppid: return known_process(number);
    case SYS_gettid: return known_thread();
    case SYS_tgkill:
    case SYS_rt_tgsigqueueinfo: return call_with_ids(number, 2, arguments);
    case SYS_kill:
    case SYS_tkill:
    case SYS_rt_sigqueueinfo:
    case SYS_sched_getaffinity:
    case SYS_sched_setaffinity: return call_with_ids(number, 1, arguments);
    case SYS_futex: return timed_futex(arguments);
    default: return (syscall_filter ? syscall_filter : arch::belay_rewindable_syscall)(number, arguments);
  }
}

// Consumes a leading "/NUMBER" that is a whole component.
pid_t take_id(std::string_view& path) {
  const std::size_t end = std::min(path.find_first_not_of("0123456789", 1), path.size());
  if (!path.starts_with('/') || end < 2 || end > 9 || (end < path.size() && path[end] != '/')) return 0;
  const auto id = static_cast<pid_t>(Scanner(path.substr(1)).number());
  path.remove_prefix(end);
  return id;
}

// The kernel's link names the restorer, and only a privileged process can change it.
const char* program_behind(const char* path) {
  if (restore_count == 0 || !path) return nullptr;
  std::string_view rest = path;
  if (!rest.starts_with("/proc/") || !rest.ends_with("/exe")) return nullptr;
  rest.remove_prefix(5);
  const bool own = rest == "/self/exe" || (take_id(rest) == known_process(SYS_getpid) && rest == "/exe");
  return own ? identity.program->c_str() : nullptr;
}

ssize_t copy_link(std::string_view target, char* buffer, std::size_t size) {
  return static_cast<ssize_t>(target.copy(buffer, size));
}

}  // namespace

void note_identity() {
  identity.known_pid = identity.kernel_pid = real_pid();
  identity.program = new std::string(read_link(own_proc("exe")));
}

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

bool has_created_timers() { return identity.created_timers; }

const char* translate_proc_path(const char* path, ProcPath& buffer) {
  if (restore_count == 0 || !path || std::strncmp(path, "/proc/", 6) != 0) return path;
  if (const char* program = program_behind(path)) return program;
  return unparked([&]() -> const char* {
    std::string_view rest = path + 5;
    std::size_t length = 0;
    const auto append = [&](fmt::string_view format, const auto& value) {
      const auto arguments = fmt::make_format_args(value);
      length += fmt::vformat_to_n(buffer.data() + length, buffer.size() - 1 - length, format, arguments).size;
    };
    if (rest.size() > buffer.size() / 2) return path;
    if (rest.starts_with("/self/")) {
      rest.remove_prefix(5);
      append("/proc/{}", "self");
    } else if (const pid_t pid = take_id(rest)) {
      append("/proc/{}", kernel_id(pid));
    } else {
      return path;
    }
    if (std::string_view task = rest.substr(std::min<std::size_t>(5, rest.size())); rest.starts_with("/task/")) {
      if (const pid_t tid = take_id(task)) {
        append("/task/{}", kernel_id(tid));
        rest = task;
      }
    }
    append("{}", rest);
    buffer[length] = '\0';
    return buffer.data();
  });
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
  return with_errno(translated_syscall(number, arguments));
}

BELAY_EXPORT int kill(pid_t pid, int signal) noexcept { return static_cast<int>(syscall(SYS_kill, pid, signal)); }

BELAY_EXPORT int tgkill(pid_t pid, pid_t tid, int signal) {
  return static_cast<int>(syscall(SYS_tgkill, pid, tid, signal));
}

BELAY_EXPORT int sigqueue(pid_t pid, int signal, sigval value) noexcept {
  return unparked([&] { return BELAY_NEXT(sigqueue)(kernel_id(pid), signal, value); });
}

BELAY_EXPORT int sched_getaffinity(pid_t id, std::size_t size, cpu_set_t* set) noexcept {
  return unparked([&] { return BELAY_NEXT(sched_getaffinity)(kernel_id(id), size, set); });
}

BELAY_EXPORT int sched_setaffinity(pid_t id, std::size_t size, const cpu_set_t* set) noexcept {
  return unparked([&] { return BELAY_NEXT(sched_setaffinity)(kernel_id(id), size, set); });
}

BELAY_EXPORT int timer_create(clockid_t clock, sigevent* event, timer_t* timer) noexcept {
  identity.created_timers = true;
  if (!event || event->sigev_notify != SIGEV_THREAD_ID) return BELAY_NEXT(timer_create)(clock, event, timer);
  return unparked([&] {
    sigevent translated = *event;
    translated._sigev_un._tid = kernel_id(event->_sigev_un._tid);
    return BELAY_NEXT(timer_create)(clock, &translated, timer);
  });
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
BELAY_ON_THREAD(pthread_getcpuclockid, (pthread_t thread, clockid_t* clock), clock)
BELAY_ON_THREAD(pthread_getname_np, (pthread_t thread, char* name, std::size_t size), name, size)
BELAY_ON_THREAD(pthread_setname_np, (pthread_t thread, const char* name), name)
BELAY_ON_THREAD(pthread_getschedparam, (pthread_t thread, int* policy, sched_param* parameter), policy, parameter)
BELAY_ON_THREAD(pthread_setschedparam, (pthread_t thread, int policy, const sched_param* parameter), policy, parameter)
BELAY_ON_THREAD(pthread_sigqueue, (pthread_t thread, int signal, const sigval value), signal, value)

BELAY_EXPORT ssize_t readlink(const char* path, char* buffer, std::size_t size) noexcept {
  if (const char* program = program_behind(path)) return copy_link(program, buffer, size);
  ProcPath translated;
  return BELAY_NEXT(readlink)(translate_proc_path(path, translated), buffer, size);
}

BELAY_EXPORT ssize_t readlinkat(int folder, const char* path, char* buffer, std::size_t size) noexcept {
  if (const char* program = program_behind(path)) return copy_link(program, buffer, size);
  ProcPath translated;
  return BELAY_NEXT(readlinkat)(folder, translate_proc_path(path, translated), buffer, size);
}

BELAY_EXPORT char* realpath(const char* path, char* resolved) noexcept {
  ProcPath translated;
  return BELAY_NEXT(realpath)(translate_proc_path(path, translated), resolved);
}

}  // namespace belay::snapshot
