#include "snapshot/threads.h"

#include <elf.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <sched.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/rseq.h>

#include <arch/cpu.h>
#include <arch/kernel_action.h>
#include <arch/signal_frame.h>
#include <algorithm>
#include <climits>

#include "base/error.h"
#include "snapshot/heap/heap.h"
#include "snapshot/identity.h"
#include "snapshot/interpose/clocks.h"
#include "snapshot/interpose/ids.h"
#include "snapshot/interpose/waits.h"
#include "snapshot/proc/proc.h"
#include "snapshot/snapshot.h"

namespace belay::snapshot {
namespace {

// A counter to sleep on.
class Event {
 public:
  unsigned count() const { return count_; }
  void signal() {
    ++count_;
    arch::syscall(SYS_futex, &count_, FUTEX_WAKE_PRIVATE, INT_MAX);
  }
  void wait(unsigned seen, const timespec* timeout = nullptr) {
    arch::syscall(SYS_futex, &count_, FUTEX_WAIT_PRIVATE, seen, timeout);
  }

 private:
  std::atomic<unsigned> count_ = 0;
};

struct Parking {
  std::atomic<bool> installed;
  arch::KernelAction glibc_action;
  Range vdso;
  Event arrived;
  Event released;
  std::atomic<unsigned> main_pause;  // the pause that the main thread has yet to leave, plus one
  std::map<pid_t, Thread*>* threads;
  Thread agent;
  arch::VectorLayout saved_layout;
  arch::VectorLayout layout;
  std::atomic<pid_t> exiting_leader;
};
constinit Parking parking{};

Range vdso_at(std::uintptr_t address) {
  if (address == 0) return {};
  const auto* header = reinterpret_cast<const Elf64_Ehdr*>(address);
  return {address, address + header->e_shoff};  // the section headers come last
}

// ---- In the signal handler: system calls and the private heap only

void note_this_thread(Thread& thread) {
  thread.thread_pointer = arch::thread_pointer();
  thread.is_main = real_tid() == real_pid();
  arch::syscall(SYS_get_robust_list, 0, &thread.robust_list, &thread.robust_list_bytes);
  thread.cleared_at_exit = &arch::cached_tid(thread.thread_pointer);
  arch::syscall(SYS_prctl, PR_GET_TID_ADDRESS, &thread.cleared_at_exit);
  arch::syscall(SYS_prctl, PR_GET_NAME, thread.name);
  std::uint64_t pending = 0;
  arch::syscall(SYS_rt_sigpending, &pending, sizeof pending);
  thread.has_pending_signals = pending != 0;
}

// False if the agent has given up on this thread, whose record is then the thread's to free.
bool answer(Thread& thread, Thread::State state) {
  auto expected = Thread::State::kSignalled;
  if (!thread.state.compare_exchange_strong(expected, state)) {
    delete &thread;
    return false;
  }
  parking.arrived.signal();
  return true;
}

// A signal for the process that came during the pause must interrupt one thread's system call, not every thread's. So a
// thread takes it for itself. As in the kernel, the main thread has first pick. Returns the handler's flags.
std::optional<unsigned long> claim_signal(arch::SignalFrame frame, bool is_main, unsigned pause) {
  std::uint64_t pending = 0;
  arch::syscall(SYS_rt_sigpending, &pending, sizeof pending);
  pending &= ~frame.blocked() & ~signal_bit(kParkSignal);
  while (pending && !is_main && parking.main_pause == pause + 1) arch::syscall(SYS_sched_yield);
  for (int signal = 1; signal < NSIG; ++signal) {
    const std::uint64_t bit = signal_bit(signal);
    if (!(pending & bit)) continue;
    arch::KernelAction action{};
    arch::syscall(SYS_rt_sigaction, signal, nullptr, &action, sizeof bit);
    if (reinterpret_cast<std::uintptr_t>(action.handler) <= 1) continue;  // SIG_DFL or SIG_IGN
    siginfo_t info;
    const timespec at_once{};
    if (arch::syscall(SYS_rt_sigtimedwait, &bit, &info, &at_once, sizeof bit) != signal) continue;
    arch::syscall(SYS_rt_tgsigqueueinfo, real_pid(), real_tid(), signal, &info);
    return action.flags;
  }
  return std::nullopt;
}

// Leaves the interrupted system call as it would be had the thread not been parked.
void hide_interruption(arch::SignalFrame frame, const Thread::BlockedCall& blocked, bool is_main, unsigned pause) {
  const std::optional<unsigned long> claimed = claim_signal(frame, is_main, pause);
  const auto was_blocked_at = [&](std::uintptr_t pc) { return blocked.pc == pc && blocked.sp == frame.sp(); };
  long repeated = -1;
  if (frame.returns_eintr() && !claimed) {
    repeated = frame.interrupted_call();
    if (repeated < 0 && was_blocked_at(frame.pc())) repeated = blocked.number;
    if (repeated >= 0 && repeated != SYS_close) frame.restart_call(repeated);
  } else if (claimed && !(*claimed & SA_RESTART) && frame.restarts_call() &&
             was_blocked_at(frame.pc() + arch::SignalFrame::kSyscallBytes)) {
    frame.interrupt_call();
  }
  refresh_timeout(frame, repeated);
}

void on_park_signal(int signal, siginfo_t* info, void* context) {
  if (info->si_code != SI_QUEUE) return parking.glibc_action.handler(signal, info, context);
  if (info->si_pid != real_pid()) return;
  arch::SignalFrame frame(context);
  Thread& thread = *static_cast<Thread*>(info->si_ptr);
  // The next kernel's vdso may have other code at this address.
  if (parking.vdso.contains(frame.pc()) || heap::interrupted()) return void(answer(thread, Thread::State::kRunning));

  note_this_thread(thread);
  thread.uses_matrix_registers = frame.uses_matrix_registers();
  const Thread::BlockedCall blocked = thread.blocked_call;
  const bool is_main = thread.is_main;
  const std::int64_t cpu_time = thread_cpu_time();
  const unsigned life = restore_count;
  const unsigned pause = parking.released.count();
  if (is_main) parking.main_pause = pause + 1;
  const auto park = [&] {
    if (!answer(thread, Thread::State::kParked)) return;
    while (parking.released.count() == pause) parking.released.wait(pause);
  };
  arch::VectorArea vectors;  // sigreturn reads it after this frame is gone, but no signal can come in between
  while (arch::call_with_context(thread.context, park)) {
    frame.convert_vectors(parking.saved_layout, parking.layout, vectors);
  }
  if (restore_count != life) continue_thread_cpu_time(cpu_time);
  hide_interruption(frame, blocked, is_main, pause);
  if (is_main) parking.main_pause = 0;
}

// ---- In the agent

std::string task_file(pid_t tid, std::string_view name) { return fmt::format("/proc/self/task/{}/{}", tid, name); }

void send_park_signal(Thread& thread) {
  const std::string text = try_read_text(task_file(thread.tid, "syscall"));  // "NUMBER, six arguments, SP, PC"
  Scanner fields(text);
  thread.blocked_call = {};
  if (!text.empty() && text[0] >= '0' && text[0] <= '9') {
    thread.blocked_call.number = static_cast<long>(fields.number());
    for (int i = 0; i < 6; ++i) fields.word();
    thread.blocked_call.sp = fields.number(16);
    thread.blocked_call.pc = fields.number(16);
  }
  siginfo_t info{};
  info.si_signo = kParkSignal;
  info.si_code = SI_QUEUE;
  info.si_pid = real_pid();
  info.si_ptr = &thread;
  thread.state = Thread::State::kSignalled;
  if (arch::syscall(SYS_rt_tgsigqueueinfo, real_pid(), thread.tid, kParkSignal, &info) < 0) {
    thread.state = Thread::State::kRunning;
  }
}

bool has_exited(pid_t tid) {
  const std::string status = try_read_text(task_file(tid, "status"));
  return Scanner(status).after("\nState:").word() == "Z";
}

// Signals the thread unless it has been. True if it needs no more waiting for.
bool settle(pid_t tid, const std::vector<Range>& foreign) {
  auto& threads = *parking.threads;
  const auto known = threads.find(tid);
  if (known != threads.end() && known->second->state == Thread::State::kParked) return true;
  std::uintptr_t robust_list = 0;
  std::size_t bytes = 0;
  arch::syscall(SYS_get_robust_list, tid, &robust_list, &bytes);
  if (robust_list == 0) return tid == real_pid() && has_exited(tid);  // or else too young to tell whose it is
  if (std::ranges::any_of(foreign, [&](const Range& range) { return range.contains(robust_list); })) return true;
  Thread*& thread = threads[tid];
  if (!thread) thread = new Thread{.tid = tid};
  if (thread->state == Thread::State::kRunning) send_park_signal(*thread);
  return false;
}

void park_threads(const std::vector<Range>& foreign, const std::vector<int>& foreign_threads,
                  std::chrono::milliseconds patience) {
  const File tasks = File::open("/proc/self/task", O_RDONLY | O_DIRECTORY);
  const std::int64_t deadline = monotonic_nanoseconds() + std::chrono::nanoseconds(patience).count();
  for (timespec nap{0, 100'000};; nap.tv_nsec = std::min(2 * nap.tv_nsec, 5'000'000L)) {
    const unsigned seen = parking.arrived.count();
    const std::vector<int> tids = numbered_entries(tasks);
    pid_t late = 0;
    for (const pid_t tid : tids) {
      if (tid != real_tid() && !std::ranges::count(foreign_threads, tid) && !settle(tid, foreign)) late = tid;
    }
    // A listing can miss threads while others come and go. The folder's link count cannot.
    struct stat status {};
    arch::syscall(SYS_fstat, tasks.fd(), &status);
    if (late == 0 && status.st_nlink == tids.size() + 2 && numbered_entries(tasks) == tids) break;
    if (late != 0 && monotonic_nanoseconds() > deadline) {
      const std::string name = try_read_text(task_file(late, "comm"));
      fail(
          "thread {} ({}) did not stop within {} s; it may be stuck in the kernel, or not have come from "
          "pthread_create",
          late, Scanner(name).line(), patience.count() / 1000);
    }
    parking.arrived.wait(seen, &nap);
  }
  std::erase_if(*parking.threads, [](const auto& entry) {
    const bool exited = entry.second->state != Thread::State::kParked;
    if (exited) delete entry.second;
    return exited;
  });
}

void release_threads() {
  for (const auto& [tid, thread] : *parking.threads) {
    if (thread->state.exchange(Thread::State::kAbandoned) != Thread::State::kSignalled) delete thread;
  }
  delete std::exchange(parking.threads, nullptr);
  parking.released.signal();
}

// ---- In a restored process

[[noreturn]] void enter_thread(void* erased) {
  Thread& thread = *static_cast<Thread*>(erased);
  thread.tid = real_tid();
  arch::syscall(SYS_set_robust_list, thread.robust_list, thread.robust_list_bytes);
  arch::syscall(SYS_set_tid_address, thread.cleared_at_exit);
  arch::syscall(SYS_prctl, PR_SET_NAME, thread.name);
  auto* sequences = reinterpret_cast<rseq*>(thread.thread_pointer + __rseq_offset);
  if (__rseq_size != 0 && arch::syscall(SYS_rseq, sequences, std::max(32U, __rseq_size), 0, RSEQ_SIG) < 0) {
    sequences->cpu_id = RSEQ_CPU_ID_REGISTRATION_FAILED;
  }
  renew_thread_id();
  arch::belay_resume_context(&thread.context);
}

void start_thread(Thread& thread) {
  constexpr unsigned long kFlags =
      CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD | CLONE_SYSVSEM | CLONE_SETTLS;
  const long result = arch::belay_clone(kFlags, thread.context.stack, thread.thread_pointer, enter_thread, &thread);
  if (result < 0) fail("cannot start a thread: {}; check `ulimit -u`", errno_text(static_cast<int>(-result)));
}

}  // namespace

void install_parking_handler() {
  parking.vdso = vdso_at(getauxval(AT_SYSINFO_EHDR));
  arch::syscall(SYS_rt_sigaction, kParkSignal, nullptr, &parking.glibc_action, sizeof(std::uint64_t));
  BELAY_ASSERT(parking.glibc_action.restorer);  // set by the first pthread_create
  const arch::KernelAction action{on_park_signal, (parking.glibc_action.flags | SA_RESTART) & ~SA_ONSTACK,
                                  parking.glibc_action.restorer, ~std::uint64_t{0}};
  arch::syscall(SYS_rt_sigaction, kParkSignal, &action, nullptr, sizeof action.mask);
  parking.installed = true;
}

Pause::Pause(std::vector<Range> foreign, const std::vector<int>& foreign_threads, std::chrono::milliseconds patience)
    : foreign_(std::move(foreign)) {
  BELAY_ASSERT(!parking.threads);
  while (!parking.installed) arch::syscall(SYS_sched_yield);  // set_up() may be under way on another thread
  // After a dlopen, a thread's first use of the C++ runtime's thread-local data may call malloc.
  [[maybe_unused]] const volatile int unwinding = std::uncaught_exceptions();
  parking.threads = new std::map<pid_t, Thread*>;
  try {
    park_threads(foreign_, foreign_threads, patience);
  } catch (...) {
    release_threads();
    throw;
  }
}

Pause::~Pause() { release_threads(); }

const std::map<pid_t, Thread*>& parked_threads() { return *parking.threads; }

Thread& note_agent() {
  for (const auto& [tid, thread] : parked_threads()) {
    if (thread->uses_matrix_registers) fail("thread {} is using the AMX tile registers; try again", tid);
  }
  if (restore_count == 0 && arch::cached_tid(arch::thread_pointer()) != real_tid()) {
    fail("this C library keeps thread ids where Belay does not expect them; please report its version");
  }
  if (parking.layout.features == 0) parking.layout = arch::VectorLayout::of_this_cpu();
  note_this_thread(parking.agent);
  return parking.agent;
}

void revive_threads(std::uintptr_t vdso) {
  parking.vdso = vdso_at(vdso);
  parking.saved_layout = std::exchange(parking.layout, arch::VectorLayout::of_this_cpu());
  Thread* main = parking.agent.is_main ? &parking.agent : nullptr;
  for (const auto& [tid, thread] : parked_threads()) {
    thread->state = Thread::State::kSignalled;
    if (thread->is_main) {
      main = thread;
    } else {
      start_thread(*thread);
    }
  }
  if (!main) parking.exiting_leader = static_cast<pid_t>(arch::syscall(SYS_set_tid_address, &parking.exiting_leader));
  if (main != &parking.agent) start_thread(parking.agent);
  if (!main) arch::syscall(SYS_exit, 0);
  arch::set_thread_pointer(main->thread_pointer);  // NOLINT(clang-analyzer-core.NullDereference)
  arch::belay_call_on_stack(main->context.stack, enter_thread, main);
}

void await_revived_threads() {
  while (const pid_t leader = parking.exiting_leader) {
    arch::syscall(SYS_futex, &parking.exiting_leader, FUTEX_WAIT, leader, nullptr);
  }
  for (const auto& [tid, thread] : parked_threads()) {
    for (unsigned seen = parking.arrived.count(); thread->state != Thread::State::kParked;) {
      parking.arrived.wait(seen);
      seen = parking.arrived.count();
    }
  }
}

}  // namespace belay::snapshot
