#include "guest/signals.h"

#include <arch/cpu.h>
#include <arch/guest_switch.h>

#include <cerrno>
#include <cstring>

#include "base/export.h"
#include "guest/guest.h"

// libc's own, under a name that is not interposed. Unlike a pointer from dlsym(), it is there without any allocation.
extern "C" int __sigaction(int signal, const struct sigaction* action, struct sigaction* before);

namespace belay::guest {
namespace {

constinit QuietLock actions_lock;
// What the application asked for, wherever the trampoline is installed in its place.
struct sigaction application_actions[NSIG];
constinit Handler hidden_handler = nullptr;

// And not a signal of the same number that a process has sent.
bool is_fault(int signal, const siginfo_t& info) { return (kFaults & signal_bit(signal)) != 0 && info.si_code > 0; }

void take_default_action(int signal, const siginfo_t& info) {
  const arch::KernelAction by_default;
  arch::syscall(SYS_rt_sigaction, signal, &by_default, nullptr, sizeof(SignalSet));
  // A real fault happens again on return, which gives a core file of the right instruction.
  if (!is_fault(signal, info)) {
    arch::syscall(SYS_tgkill, arch::syscall(SYS_getpid), arch::syscall(SYS_gettid), signal);
  }
}

[[gnu::noinline]] void run_application_action(int signal, siginfo_t* info, void* context) {
  const struct sigaction action = application_actions[signal];
  // As in the kernel, a fault cannot be ignored: it would only come again.
  if (action.sa_handler == SIG_DFL || (action.sa_handler == SIG_IGN && is_fault(signal, *info))) {
    take_default_action(signal, *info);
  } else if (action.sa_handler != SIG_IGN) {
    action.sa_sigaction(signal, info, context);
  }
}

// The handler may never return, or take so long that this guest has been replaced when it does.
__attribute__((no_stack_protector)) void interrupt_guest_call(int signal, siginfo_t* info, ucontext_t* context) {
  const Caller caller = state.caller;
  const unsigned generation = state.generation;
  const std::uintptr_t borrowed = state.thread_pointer;
  const bool by_instruction = state.switch_by_instruction;
  arch::set_thread_pointer(caller.thread_pointer, by_instruction);
  state.inside = false;
  run_application_action(signal, info, context);
  if (generation == state.generation) {
    state.inside = true;
    if (state.loss == Loss::kNone) return arch::set_thread_pointer(borrowed, by_instruction);
  }
  if (caller.escape == 0) return arch::set_thread_pointer(borrowed, by_instruction);
  thread_local volatile std::uintptr_t escape [[gnu::tls_model("initial-exec")]];
  escape = caller.escape;
  if (caller.mask_changed) std::memcpy(&context->uc_sigmask, &caller.mask, sizeof caller.mask);
  arch::escape_on_return(*context, &escape);
}

__attribute__((no_stack_protector)) void trampoline(int signal, siginfo_t* info, void* erased_context) {
  auto* context = static_cast<ucontext_t*>(erased_context);
  const bool guest_thread = in_arena(arch::interrupted_stack(*context));
  if (!guest_thread && !in_arena(arch::thread_pointer())) return run_application_action(signal, info, context);

  if (is_fault(signal, *info)) {
    note_loss(Loss::kCrashed, signal);
    return leave_guest_from_handler(*context);
  }
  if (signal == SIGPIPE && info->si_pid == state.process) return;  // the write fails with EPIPE
  if (!guest_thread) return interrupt_guest_call(signal, info, context);
  // Somebody sent the process a signal that the guest's threads cannot block. It is meant for the application.
  arch::syscall(SYS_tgkill, state.process.load(), state.process.load(), signal);
}

bool needs_trampoline(int signal, const struct sigaction& action) {
  if ((kFaults & signal_bit(signal)) != 0) return true;
  return action.sa_handler != SIG_IGN && (action.sa_handler != SIG_DFL || signal == SIGPIPE);
}

// Reads an action as the application knows it.
int read_action(int signal, struct sigaction& action) {
  if (__sigaction(signal, nullptr, &action) != 0) return -1;
  if (action.sa_sigaction == trampoline) action = application_actions[signal];
  return 0;
}

// Needs actions_lock.
int install_wrapped(int signal, struct sigaction action) {
  if (needs_trampoline(signal, action)) {
    application_actions[signal] = action;
    action.sa_sigaction = trampoline;
    action.sa_flags |= SA_SIGINFO;
  }
  return __sigaction(signal, &action, nullptr);
}

void wrap_present_action(int signal) {
  const QuietLock::Held held(actions_lock);
  struct sigaction action {};
  // Setting SIG_IGN or SIG_DFL again would discard a pending signal.
  if (read_action(signal, action) == 0 && needs_trampoline(signal, action)) install_wrapped(signal, action);
}

int change_action(int signal, const struct sigaction* wanted, struct sigaction* reported) {
  struct sigaction before {};
  if (read_action(signal, before) != 0) return -1;
  if (wanted != nullptr) {
    // A child of vfork() shares the table, but not the actions.
    if (guest_is_in_this_process()) {
      const QuietLock::Held held(actions_lock);
      if (install_wrapped(signal, *wanted) != 0) return -1;
    } else {
      if (__sigaction(signal, wanted, nullptr) != 0) return -1;
      if (guest_is_in_this_process()) wrap_present_action(signal);  // it booted meanwhile
    }
  }
  if (hidden_handler != nullptr && before.sa_sigaction == hidden_handler) before = {};
  if (reported != nullptr) *reported = before;
  return 0;
}

sighandler_t change_handler(int signal, sighandler_t handler, int flags) {
  struct sigaction wanted {};
  struct sigaction before {};
  wanted.sa_handler = handler;
  wanted.sa_flags = flags;
  if (handler == SIG_ERR) {
    errno = EINVAL;
    return SIG_ERR;
  }
  return change_action(signal, &wanted, &before) == 0 ? before.sa_handler : SIG_ERR;
}

// The signals for which siginterrupt() has turned restarting off, which signal() must respect.
std::atomic<SignalSet> interrupting_signals = 0;

sighandler_t change_handler_as_bsd(int signal, sighandler_t handler) {
  const bool interrupts = signal > 0 && signal < NSIG && (interrupting_signals & signal_bit(signal)) != 0;
  return change_handler(signal, handler, interrupts ? 0 : SA_RESTART);
}

}  // namespace

void hide_handler(Handler handler) { hidden_handler = handler; }

void wrap_signal_handlers() {
  for (int signal = 1; signal < NSIG; ++signal) wrap_present_action(signal);
}

void unwrap_signal_handlers() {
  const QuietLock::Held held(actions_lock);
  for (int signal = 1; signal < NSIG; ++signal) {
    struct sigaction action {};
    if (__sigaction(signal, nullptr, &action) != 0 || action.sa_sigaction != trampoline) continue;
    read_action(signal, action);
    __sigaction(signal, &action, nullptr);
  }
}

void leave_guest_from_handler(ucontext_t& context) {
  while (in_arena(arch::interrupted_stack(context))) arch::syscall(SYS_exit, 0);
  if (!in_arena(arch::thread_pointer()) || state.caller.escape == 0) return;
  if (state.caller.mask_changed) std::memcpy(&context.uc_sigmask, &state.caller.mask, sizeof(SignalSet));
  arch::escape_on_return(context, &state.caller.escape);
}

BELAY_EXPORT int sigaction(int signal, const struct sigaction* wanted, struct sigaction* reported) noexcept {
  return change_action(signal, wanted, reported);
}

BELAY_EXPORT sighandler_t signal(int signal, sighandler_t handler) noexcept {
  return change_handler_as_bsd(signal, handler);
}

BELAY_EXPORT sighandler_t bsd_signal(int signal, sighandler_t handler) noexcept {
  return change_handler_as_bsd(signal, handler);
}

// What signal() becomes in a program that is compiled for strict ISO C.
BELAY_EXPORT sighandler_t __sysv_signal(int signal, sighandler_t handler) noexcept {
  return change_handler(signal, handler, static_cast<int>(SA_RESETHAND | SA_NODEFER));
}

BELAY_EXPORT sighandler_t sysv_signal(int signal, sighandler_t handler) noexcept {
  return __sysv_signal(signal, handler);
}

BELAY_EXPORT int siginterrupt(int signal, int interrupts) noexcept {
  struct sigaction action {};
  if (read_action(signal, action) != 0) return -1;
  if (interrupts != 0) {
    interrupting_signals |= signal_bit(signal);
    action.sa_flags &= ~SA_RESTART;
  } else {
    interrupting_signals &= ~signal_bit(signal);
    action.sa_flags |= SA_RESTART;
  }
  return change_action(signal, &action, nullptr);
}

BELAY_EXPORT sighandler_t sigset(int signal, sighandler_t handler) noexcept {
  struct sigaction present {};
  if (read_action(signal, present) != 0) return SIG_ERR;
  if (handler != SIG_HOLD && change_handler(signal, handler, 0) == SIG_ERR) return SIG_ERR;
  const SignalSet one = signal_bit(signal);
  SignalSet blocked = 0;
  arch::syscall(SYS_rt_sigprocmask, handler == SIG_HOLD ? SIG_BLOCK : SIG_UNBLOCK, &one, &blocked, sizeof one);
  return (blocked & one) != 0 ? SIG_HOLD : present.sa_handler;
}

}  // namespace belay::guest
