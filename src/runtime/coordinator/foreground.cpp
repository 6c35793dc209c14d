#include "runtime/coordinator/foreground.h"

#include <fcntl.h>
#include <unistd.h>

#include <csignal>

namespace belay::runtime {
namespace {

constexpr std::chrono::milliseconds kForegroundPollPeriod{50};

// A process that blocks this signal may write to its terminal, and take it, from the background.
void mask_terminal_stop(int how) {
  sigset_t stop;
  sigemptyset(&stop);
  sigaddset(&stop, SIGTTOU);
  pthread_sigmask(how, &stop, nullptr);
}

}  // namespace

Foreground::~Foreground() {
  if (!process_) return;
  process_->wait_until(launch::Clock::time_point::max());
  take_terminal_back();
}

void Foreground::start(const std::string& shell_line, const std::vector<std::string>& environment, io::Action ended) {
  if (process_) return;
  terminal_.reset(open("/dev/tty", O_RDWR | O_CLOEXEC));
  if (tcgetpgrp(terminal_.get()) != getpgrp() || tcgetattr(terminal_.get(), &modes_) != 0) terminal_.reset();
  if (terminal_) {
    mask_terminal_stop(SIG_BLOCK);
    // No shell knows this job, so none could continue it after a Ctrl-Z.
    termios modes = modes_;
    modes.c_cc[VSUSP] = _POSIX_VDISABLE;
    tcsetattr(terminal_.get(), TCSANOW, &modes);
  }
  // The trap keeps the shell alive through a Ctrl-C that is meant for the debugger.
  process_.emplace(launch::Command{.words = {"/bin/sh", "-c", "trap : INT; " + shell_line},
                                   .environment = environment,
                                   .input = terminal_.get(),
                                   .output = terminal_ ? terminal_.get() : STDERR_FILENO,
                                   .terminal = terminal_.get()});
  poll_.every(kForegroundPollPeriod, [this, ended = std::move(ended)] {
    if (!process_->status()) return;
    process_.reset();
    take_terminal_back();
    ended();
    poll_.cancel();
  });
}

void Foreground::take_terminal_back() {
  if (!terminal_) return;
  tcsetpgrp(terminal_.get(), getpgrp());
  tcsetattr(terminal_.get(), TCSADRAIN, &modes_);
  mask_terminal_stop(SIG_UNBLOCK);
  terminal_.reset();
}

}  // namespace belay::runtime
