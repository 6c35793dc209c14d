#include "runtime/daemon/keeper.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>

#include "base/error.h"
#include "base/path.h"
#include "base/program.h"
#include "control/rank_messages.h"

namespace belay::runtime {
namespace {

// Of the process whose folder in /proc has that name; 0 if there is none.
pid_t parent_of(const std::string& pid) try {
  const std::string stat = read_file("/proc/" + pid + "/stat");
  const std::size_t after_name = stat.rfind(") ");
  return after_name == std::string::npos ? 0 : std::atoi(stat.c_str() + after_name + 4);
} catch (const Failure&) {
  return 0;
}

// Two programs end by themselves: a daemon that was started through this host may yet be adopted, and the sweeper
// removes the backend's files once the ranks are dead.
bool ends_by_itself(const std::string& pid) try {
  const std::string program = absolute_path("/proc/" + pid + "/exe");
  return program == own_program() || program == helper_program("belay-sweep");
} catch (const Failure&) {
  return false;
}

}  // namespace

// Killing a child makes its children ours, so this goes on until a pass finds none.
void end_descendants() {
  for (bool found = true; found;) {
    pid_t reaped = 0;
    while ((reaped = waitpid(-1, nullptr, WNOHANG | __WALL)) > 0) {
    }
    if (reaped < 0) return;
    std::vector<pid_t> killed;
    for (const std::string& name : list_folder("/proc")) {
      const pid_t pid = std::atoi(name.c_str());
      if (pid > 0 && parent_of(name) == getpid() && !ends_by_itself(name) && kill(pid, SIGKILL) == 0)
        killed.push_back(pid);
    }
    for (const pid_t pid : killed) waitpid(pid, nullptr, __WALL);
    found = !killed.empty();
  }
}

void take_over_from_keeper() { prctl(PR_SET_CHILD_SUBREAPER, 1); }

void fork_from_keeper(Fd& unwanted, const std::function<void()>& clear_up) {
  sigset_t all;
  sigfillset(&all);
  sigprocmask(SIG_BLOCK, &all, nullptr);
  std::signal(SIGCHLD, SIG_DFL);
  prctl(PR_SET_PDEATHSIG, 0);
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  const pid_t daemon = fork();
  if (daemon < 0) fail_errno("cannot start a process");
  // The daemon unblocks the signals that it handles, and so is deaf to all others.
  if (daemon == 0) return void(prctl(PR_SET_PDEATHSIG, kKeeperDied));

  unwanted.reset();
  prctl(PR_SET_NAME, control::kKeeperName);
  int status = 0;
  for (pid_t ended = 0; ended != daemon && (ended >= 0 || errno == EINTR);) ended = waitpid(-1, &status, __WALL);
  try {
    clear_up();
  } catch (const Failure& failure) {
    report(failure.what());
  }
  // srun and Hydra would answer a failure here by ending the other daemons, which may be recovering from it.
  _exit(0);
}

}  // namespace belay::runtime
