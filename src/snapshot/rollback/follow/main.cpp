// belay-follow INTERVAL PROGRAM WORD...
//
// Runs a program that a rank has started and whose changes to files the interposers would not see, and keeps its log
// from outside (listener.h). It is the program's parent, since only an ancestor may read a process's memory where Yama
// is on. To the rank it stands for the program: it passes signals on, and ends as the program does.
//
// A program that cannot be followed even so runs as it is, and the log says when (undo/unseen.h).
#include <poll.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>

#include "snapshot/rollback/follow/listener.h"
#include "snapshot/rollback/undo/programs.h"

namespace belay::snapshot::rollback {
namespace {

constexpr int kCannotRun = 127;

struct Start {
  char** words;  // the program's path, and then its words
  const SeccompFilter* filter;
  sigset_t mask;
  sighandler_t on_child;
  pid_t parent = getpid();
  long listener = -1;  // or minus the error number
};

// In a child that shares the memory and the descriptors until it execs.
int exec_program(void* erased) {
  Start& start = *static_cast<Start*>(erased);
  if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != start.parent) return kCannotRun;
  if (start.filter != nullptr && (start.listener = start.filter->install()) < 0) return kCannotRun;
  signal(SIGCHLD, start.on_child);
  sigprocmask(SIG_SETMASK, &start.mask, nullptr);
  execvp(start.words[0], start.words + 1);
  return kCannotRun;
}

pid_t start_child(Start& start) {
  // execvp() copies the words to the stack for a script with no "#!".
  std::vector<std::uint64_t> stack(16384);
  for (char** word = start.words; *word != nullptr; ++word) stack.push_back(0);
  stack.resize(stack.size() & ~std::size_t{1});
  const pid_t child =
      clone(exec_program, stack.data() + stack.size(), CLONE_VM | CLONE_FILES | CLONE_VFORK | SIGCHLD, &start);
  if (child < 0) fail_errno("cannot start {}", start.words[0]);
  return child;
}

class Follower {
 public:
  Follower(const std::string& interval, char** words) : listener_(interval, words[0]), kind_(program_kind(words[0])) {
    sigset_t all;
    sigfillset(&all);
    Start start{.words = words, .on_child = signal(SIGCHLD, SIG_DFL)};
    sigprocmask(SIG_SETMASK, &all, &start.mask);
    signals_.reset(signalfd(-1, &all, SFD_CLOEXEC));
    if (!signals_) fail_errno("cannot start {}", words[0]);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    if (const std::string obstacle = start_followed(start); !obstacle.empty()) {
      listener_.note_standard_streams();
      listener_.go_blind(obstacle);
      start.filter = nullptr;
      child_ = start_child(start);
    }
    stand_aside();
  }

  // Returns the program's status.
  int run() {
    std::optional<int> status;
    while (!status) status = serve();
    // What the program has left running still needs its calls answered.
    if (calls_ && waitpid(-1, nullptr, WNOHANG) >= 0) {
      if (fork() > 0) return *status;
      close(STDERR_FILENO);
      child_ = 0;
      while (calls_) serve();
    }
    if (kind_ != ProgramKind::kSubmitter) listener_.finish();
    return *status;
  }

 private:
  // Returns why it cannot be, if so.
  std::string start_followed(Start& start) {
    switch (kind_) {
      case ProgramKind::kPrivileged: return "has privileges of its own";
      case ProgramKind::kForeign: return "is not a 64-bit program for this CPU";
      case ProgramKind::kRemoteShell: return "works on another host";
      case ProgramKind::kSubmitter: return "has work done later";
      default: break;
    }
    const SeccompFilter filter;
    start.filter = &filter;
    child_ = start_child(start);
    if (start.listener < 0) {
      waitpid(child_, nullptr, 0);
      return fmt::format("does not load Belay's library, and seccomp cannot stand in ({})",
                         errno_text(static_cast<int>(-start.listener)));
    }
    calls_.reset(static_cast<int>(start.listener));
    // From Linux 6.6 on, the two then take turns on one CPU.
    constexpr unsigned long kSetFlags = _IOW('!', 4, std::uint64_t);
    ioctl(calls_.get(), kSetFlags, 1);
    return {};
  }

  // A pipe must close when the program closes it, and a signal to its group must reach it once.
  void stand_aside() const {
    for (const int fd : Caller().descriptors()) {
      if (fd != STDERR_FILENO && fcntl(fd, F_GETFD) == 0) close(fd);
    }
    setpgid(0, 0);
  }

  // Waits for one event. Returns the program's status if that has ended.
  std::optional<int> serve() {
    pollfd watched[] = {{calls_.get(), POLLIN, 0}, {signals_.get(), POLLIN, 0}};
    poll(watched, std::size(watched), -1);
    if ((watched[0].revents & POLLIN) != 0) {
      listener_.answer(calls_.get());
    } else if (watched[0].revents != 0) {
      calls_.reset();
    }
    signalfd_siginfo signal{};
    if (watched[1].revents == 0 || read(signals_.get(), &signal, sizeof signal) != sizeof signal) return std::nullopt;
    if (signal.ssi_signo != SIGCHLD && child_ != 0) kill(child_, static_cast<int>(signal.ssi_signo));
    int status = 0;
    for (pid_t ended = 0; (ended = waitpid(-1, &status, WNOHANG)) > 0;) {
      if (ended == child_) return status;
    }
    return std::nullopt;
  }

  Listener listener_;
  ProgramKind kind_;
  Fd signals_;
  Fd calls_;
  pid_t child_ = 0;
};

int end_like(int status) {
  if (WIFEXITED(status)) return WEXITSTATUS(status);
  const rlimit no_core{};
  setrlimit(RLIMIT_CORE, &no_core);
  signal(WTERMSIG(status), SIG_DFL);
  sigset_t none;
  sigemptyset(&none);
  raise(WTERMSIG(status));
  sigprocmask(SIG_SETMASK, &none, nullptr);
  return 128 + WTERMSIG(status);
}

}  // namespace
}  // namespace belay::snapshot::rollback

int main(int count, char** words) try {
  using namespace belay::snapshot::rollback;
  if (count < 3) belay::fail("{} is only for Belay's own use", kFollowerName);
  return end_like(Follower(words[1], words + 2).run());
} catch (const belay::Failure& failure) {
  belay::report(failure.what());
  return belay::snapshot::rollback::kCannotRun;
}
