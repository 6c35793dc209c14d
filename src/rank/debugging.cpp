#include "rank/debugging.h"

#include <sys/prctl.h>

#include <array>
#include <csignal>
#include <cstring>

#include "arch/syscall.h"
#include "base/error.h"
#include "base/export.h"
#include "mpi/core/process.h"
#include "rank/callers.h"
#include "snapshot/identity.h"

namespace belay::rank {
namespace {

constexpr std::array kCrashSignals{SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT};
constexpr std::size_t kCrashStackBytes = 128 << 10;

struct Debugging {
  Daemon* daemon = nullptr;
  int pid = 0;  // a child that the application forks is no rank
  unsigned events = 0;
  bool catching = false;
  std::array<struct sigaction, NSIG> earlier{};
};
constinit Debugging debugging;

void hold(control::DebugEvent event, std::string_view reason, bool all) {
  if (debugging.pid != snapshot::real_pid() || !debugging.daemon->connected()) return;
  admit_debuggers();
  debugging.daemon->send(control::Held{event, std::string(reason), all});
  // To this thread, or it could run on for a moment while another takes the signal.
  arch::syscall(SYS_tgkill, debugging.pid, arch::syscall(SYS_gettid), SIGSTOP);
}

// Runs in a signal handler, and uses only Belay's own heap. Afterwards the signal takes the course that it would have.
void on_crash(int number, siginfo_t* details, void* /*context*/) {
  hold_if_wanted(control::kOnCrash, fmt::format("rank {} got SIG{}", mpi::process.rank, sigabbrev_np(number)));
  sigaction(number, &debugging.earlier[number], nullptr);
  // A fault comes again by itself.
  if (details->si_code <= 0) arch::syscall(SYS_tgkill, snapshot::real_pid(), arch::syscall(SYS_gettid), number);
}

void catch_crashes() {
  struct sigaction action {};
  action.sa_sigaction = on_crash;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK;
  for (const int number : kCrashSignals) sigaction(number, &action, &debugging.earlier[number]);
}

}  // namespace

void prepare_for_debuggers(Daemon& daemon) {
  debugging.daemon = &daemon;
  prepare_to_find_callers();
}

void watch_for(const control::Attach& attach) {
  debugging.pid = snapshot::real_pid();
  debugging.events = attach.debug_on;
  if (attach.debuggable) admit_debuggers();
  if ((attach.debug_on & control::kOnCrash) && !std::exchange(debugging.catching, true)) catch_crashes();
}

void admit_debuggers() { arch::syscall(SYS_prctl, PR_SET_PTRACER, PR_SET_PTRACER_ANY); }

void prepare_for_stack_overflow() {
  stack_t stack{};
  if (!debugging.catching || sigaltstack(nullptr, &stack) != 0 || !(stack.ss_flags & SS_DISABLE)) return;
  stack = {.ss_sp = new char[kCrashStackBytes], .ss_size = kCrashStackBytes};
  sigaltstack(&stack, nullptr);
}

void hold_if_wanted(control::DebugEvent event, std::string_view reason) {
  if (debugging.events & event) hold(event, reason, false);
}

}  // namespace belay::rank

// MPIX_Debug_hold, for C and Fortran.
BELAY_EXPORT void belay_debug_hold(const char* reason, std::size_t length, int all) {
  using namespace belay;
  const std::string line =
      fmt::format("rank {} asks for a debugger: {}", mpi::process.rank, std::string_view(reason, length));
  rank::hold(control::kOnRequest, line, all != 0);
}
