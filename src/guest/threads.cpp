#include "guest/threads.h"

#include <arch/guest_switch.h>

#include <ctime>

#include "guest/guest.h"
#include "guest/proc.h"
#include "guest/signals.h"
#include "guest/state.h"

namespace belay::guest {
namespace {

void nap(long microseconds) {
  const timespec span{0, microseconds * 1000};
  arch::syscall(SYS_clock_nanosleep, CLOCK_MONOTONIC, 0, &span, nullptr);
}

bool thread_exists(int thread) { return arch::syscall(SYS_tgkill, state.process.load(), thread, 0) == 0; }

// glibc's first act in a new thread is to point its robust list into its control block. So one that has none and is
// not asleep is just starting or ending, and is worth a wait.
bool belongs_to_guest(int thread) {
  if (thread == state.main_thread) return true;
  for (int patience = 20000; patience > 0; --patience) {
    const auto robust_list = [&] {
      std::uintptr_t head = 0;
      std::size_t length = 0;
      arch::syscall(SYS_get_robust_list, thread, &head, &length);
      return head;
    };
    if (const std::uintptr_t head = robust_list()) return in_arena(head);
    if (const char doing = thread_state(thread); doing != 'R' && doing != 'D') return in_arena(robust_list());
    nap(100);
  }
  return false;
}

// Borrows the stop signal from glibc and the snapshot, whose own uses of it are passed on.
class StopSignal {
 public:
  StopSignal() {
    const auto action = arch::action_calling(on_signal);
    arch::syscall(SYS_rt_sigaction, kStopSignal, nullptr, &lender, sizeof(SignalSet));
    arch::syscall(SYS_rt_sigaction, kStopSignal, &action, nullptr, sizeof(SignalSet));
  }
  ~StopSignal() { arch::syscall(SYS_rt_sigaction, kStopSignal, &lender, nullptr, sizeof(SignalSet)); }
  StopSignal(const StopSignal&) = delete;
  StopSignal& operator=(const StopSignal&) = delete;

  // Returns once the thread has ended or has handled the signal, so that none is left for the lender.
  void deliver(int thread) {
    siginfo_t info{};
    info.si_signo = kStopSignal;
    info.si_code = SI_QUEUE;
    info.si_value.sival_ptr = &handled;
    handled = false;
    if (arch::syscall(SYS_rt_tgsigqueueinfo, state.process.load(), thread, kStopSignal, &info) != 0) return;
    while (!handled && thread_exists(thread)) nap(20);
  }

 private:
  __attribute__((no_stack_protector)) static void on_signal(int signal, siginfo_t* info, void* context) {
    if (info->si_code == SI_QUEUE && info->si_value.sival_ptr == &handled) {
      leave_guest_from_handler(*static_cast<ucontext_t*>(context));
      handled = true;
    } else if ((lender.flags & SA_SIGINFO) != 0) {
      lender.handler(signal, info, context);
    }
  }

  static inline arch::KernelAction lender;
  static inline std::atomic<bool> handled;
};

}  // namespace

std::vector<int> guest_threads() {
  std::vector<int> threads = all_threads();
  std::erase_if(threads, [](int thread) { return !belongs_to_guest(thread); });
  return threads;
}

void end_guest_threads() {
  StopSignal stop;
  // A listing of /proc can miss a thread while another one ends, so it takes two empty ones in a row.
  for (int empty_lists = 0; empty_lists < 2;) {
    const std::vector<int> threads = guest_threads();
    empty_lists = threads.empty() ? empty_lists + 1 : 0;
    for (const int thread : threads) stop.deliver(thread);
  }
}

void pull_caller_out() {
  // Most calls return by themselves, and a signal that comes too late could cut short a sleep of the application's.
  // The first nap also outlasts any store of a caller that did not see the loss.
  constexpr long kGrace = 2000;
  nap(kGrace);
  if (!state.inside) return;
  StopSignal stop;
  for (; state.inside && thread_exists(state.caller.thread); nap(kGrace)) stop.deliver(state.caller.thread);
}

}  // namespace belay::guest
