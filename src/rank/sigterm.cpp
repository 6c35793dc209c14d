#include "rank/sigterm.h"

#include <pthread.h>

#include <arch/kernel_action.h>
#include <csignal>
#include <cstdlib>

#include "control/rank_messages.h"
#include "guest/signals.h"
#include "snapshot/identity.h"

namespace belay::rank {
namespace {

constinit bool in_rank = false;

// A signal handler: system calls only.
void on_sigterm(int /*signal*/, siginfo_t* info, void* /*context*/) {
  const pid_t sender = info->si_pid;
  const bool from_inside = sender > 0 && (sender == arch::syscall(SYS_getppid) ||
                                          arch::syscall(SYS_getpgid, sender) == arch::syscall(SYS_getpgid, 0));
  if (!from_inside || in_rank) return;
  const arch::KernelAction by_default;
  arch::syscall(SYS_rt_sigaction, SIGTERM, &by_default, nullptr, sizeof(SignalSet));
  arch::syscall(SYS_tgkill, snapshot::real_pid(), snapshot::real_tid(), SIGTERM);
}

void mask_sigterm(int how) {
  sigset_t term;
  sigemptyset(&term);
  sigaddset(&term, SIGTERM);
  pthread_sigmask(how, &term, nullptr);
}

// Returns whether the action was `replaced`.
bool filter_sigterm(sighandler_t replaced) {
  struct sigaction action {};
  sigaction(SIGTERM, nullptr, &action);
  if (action.sa_handler != replaced) return false;
  guest::hide_handler(on_sigterm);
  action.sa_sigaction = on_sigterm;
  action.sa_flags = SA_SIGINFO | SA_RESTART;
  return sigaction(SIGTERM, &action, nullptr) == 0;
}

// An exec keeps SIG_IGN, so a rank and its wrappers still have that. What a rank starts has SIG_DFL.
[[gnu::constructor]] void shield_child_from_sigterm() {
  if (std::getenv(control::kShieldVariable) && filter_sigterm(SIG_DFL)) mask_sigterm(SIG_UNBLOCK);
}

}  // namespace

void shield_from_sigterm() {
  if (!std::getenv(control::kShieldVariable)) return;
  in_rank = true;
  mask_sigterm(SIG_BLOCK);
  if (!filter_sigterm(SIG_IGN)) filter_sigterm(SIG_DFL);
  pthread_atfork(nullptr, nullptr, [] {
    in_rank = false;
    mask_sigterm(SIG_UNBLOCK);
  });
}

}  // namespace belay::rank
