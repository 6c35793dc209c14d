#include "runtime/daemon/spawn.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstring>

#include "base/error.h"
#include "base/program.h"
#include "runtime/launch/system/cpus.h"

namespace belay::runtime {
namespace {

const rlimit& original_descriptor_limit() {
  static const rlimit original = [] {
    rlimit limit{};
    getrlimit(RLIMIT_NOFILE, &limit);
    return limit;
  }();
  return original;
}

// A traced child stops at its exec. It is left stopped and untraced, for a debugger to attach to.
void hold_at_exec(pid_t child) {
  for (siginfo_t info{};;) {
    if (TEMP_FAILURE_RETRY(waitid(P_PID, child, &info, WEXITED | WSTOPPED | WNOWAIT)) != 0 ||
        info.si_code != CLD_TRAPPED)
      return;
    const bool at_exec = info.si_status == SIGTRAP;
    ptrace(at_exec ? PTRACE_DETACH : PTRACE_CONT, child, nullptr,
           static_cast<long>(at_exec ? SIGSTOP : info.si_status));
  }
}

// These three run between fork and exec, and make system calls only.

[[noreturn]] void complain(const char* what, const std::string& name) {
  const char* parts[] = {what, name.c_str(), ": ", errno_text(errno)};
  iovec pieces[std::size(parts)];
  for (std::size_t i = 0; i < std::size(parts); ++i) pieces[i] = {const_cast<char*>(parts[i]), std::strlen(parts[i])};
  [[maybe_unused]] const ssize_t written = writev(kReportFd, pieces, std::size(pieces));
  _exit(127);
}

void reset_signals(bool shielded) {
  for (int number = 1; number < NSIG; ++number) std::signal(number, SIG_DFL);
  sigset_t blocked;
  sigemptyset(&blocked);
  // Ignored for the wrappers of a program, which may unblock it; blocked for a program that installs a handler.
  if (shielded) {
    std::signal(SIGTERM, SIG_IGN);
    sigaddset(&blocked, SIGTERM);
  }
  sigprocmask(SIG_SETMASK, &blocked, nullptr);
}

void place_descriptors(std::array<int, 4> descriptors, bool keep_report) {
  for (int& fd : descriptors) fd = fcntl(fd, F_DUPFD, kReportFd + 1);
  for (int target = 0; target <= kReportFd; ++target) dup2(descriptors[target], target);
  closefrom(kReportFd + 1);
  if (!keep_report) fcntl(kReportFd, F_SETFD, FD_CLOEXEC);
}

}  // namespace

void raise_descriptor_limit() {
  const rlimit highest{original_descriptor_limit().rlim_max, original_descriptor_limit().rlim_max};
  setrlimit(RLIMIT_NOFILE, &highest);
}

pid_t spawn_rank(const RankCommand& command, const std::array<int, 4>& descriptors) {
  const std::vector<char*> arguments = exec_list(command.arguments);
  const std::vector<char*> environment = exec_list(command.environment);
  const rlimit limit = original_descriptor_limit();

  // No handler of the daemon's may run in the child.
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  const pid_t daemon = getpid();
  const pid_t pid = fork();
  if (pid != 0) {
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
    if (pid < 0) fail_errno("cannot start a process");
    if (command.held) hold_at_exec(pid);
    return pid;
  }

  // No session of its own: the kernel may schedule each session apart, and then ranks cannot yield to each other.
  setpgid(0, 0);
  if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != daemon) _exit(1);
  launch::run_on(command.cpus);
  place_descriptors(descriptors, command.restoring);
  setrlimit(RLIMIT_NOFILE, &limit);
  reset_signals(command.shielded);
  if (chdir(command.directory.c_str()) != 0) complain("cannot enter ", command.directory);
  if (command.held) {
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    if (ptrace(PTRACE_TRACEME, 0, nullptr, nullptr) != 0)
      complain("--hold exec needs ptrace (--hold init does not) for ", command.path);
  }
  execvpe(command.path.c_str(), arguments.data(), environment.data());
  complain("cannot run ", command.path);
}

}  // namespace belay::runtime
