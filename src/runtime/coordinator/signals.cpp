// What the coordinator does at a signal or a time limit.
#include <unistd.h>

#include <csignal>
#include <cstring>

#include "base/error.h"
#include "runtime/coordinator/coordinator.h"
#include "runtime/launch/hosts/slurm.h"

namespace belay::runtime {
namespace {

bool is_ignored(int signal) {
  struct sigaction action {};
  return sigaction(signal, nullptr, &action) == 0 && action.sa_handler == SIG_IGN;
}

}  // namespace

void Coordinator::watch_signals() {
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  const auto watch = [this](int number, Action action) { signals_.emplace_back(loop_, number, std::move(action)); };
  for (const int number : {SIGINT, SIGTERM, SIGHUP, SIGQUIT}) {
    if (number != SIGHUP || !is_ignored(number)) watch(number, [this, number] { on_terminate(number); });
  }
  watch(SIGUSR1,
        [this] { assignment_.named_folder ? on_terminate(SIGUSR1) : session_->root().tell(task::Signal{SIGUSR1}); });
  watch(SIGUSR2, [this] { session_->root().tell(task::Signal{SIGUSR2}); });
  watch(SIGTSTP, [this] { suspend(); });
}

void Coordinator::on_terminate(int signal) {
  const std::string name = fmt::format("SIG{}", sigabbrev_np(signal));
  const bool again = std::exchange(interrupted_, true);
  if (assignment_.named_folder && (signal == SIGTERM || signal == SIGUSR1)) {
    session_->supervisor().preempt("got " + name);
  } else if (!again || signal != SIGTERM) {
    session_->supervisor().terminate(signal, 128 + signal, fmt::format("got {}: ending the job", name));
  }
}

void Coordinator::suspend() {
  session_->suspend(true);
  kill(getpid(), SIGSTOP);
  session_->suspend(false);
}

void Coordinator::watch_time() {
  const Options& options = state_.options;
  if (options.timeout_ms != 0) {
    time_limit_.once(std::chrono::milliseconds(options.timeout_ms), [this] {
      constexpr int kTimedOut = 124;
      interrupted_ = true;
      session_->supervisor().terminate(0, kTimedOut, "the job has reached its timeout");
    });
  }
  if (options.stop_after_ms != 0) stop_by_ = std::chrono::milliseconds(options.stop_after_ms);
  if (!assignment_.named_folder || !launch::inside_slurm()) return;
  auto left = std::make_shared<std::optional<std::chrono::seconds>>();
  archive_.worker().submit([left] { *left = launch::slurm_time_left(); },
                           [this, left](const std::string&) {
                             if (!*left) return;
                             stop_by_ = std::min<Duration>(stop_by_.value_or(Duration::max()), now() + **left);
                             session_->supervisor().stop_by(*stop_by_);
                           });
}

// For the time between the end of the job and that of the launcher, whose exit status must say how the job ended.
void Coordinator::ignore_preemption() {
  sigset_t preemption;
  sigemptyset(&preemption);
  for (const int number : {SIGTERM, SIGUSR1}) sigaddset(&preemption, number);
  pthread_sigmask(SIG_BLOCK, &preemption, nullptr);
}

}  // namespace belay::runtime
