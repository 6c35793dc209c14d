#include "runtime/pmi/helper.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdlib>

#include "base/error.h"
#include "base/program.h"

namespace belay::runtime::pmi {

Helper::Helper(const std::vector<std::string>& command, const std::vector<std::string>& environment, int input,
               int output) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  int stream = STDIN_FILENO;
  for (const int source : {input, output, -1}) {
    if (source >= 0) {
      posix_spawn_file_actions_adddup2(&actions, source, stream++);
    } else {
      posix_spawn_file_actions_addopen(&actions, stream++, "/dev/null", O_RDWR, 0);
    }
  }
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t all;
  sigfillset(&all);
  posix_spawnattr_setsigmask(&attributes, &all);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK);
  const int error = posix_spawn(&pid_, command.front().c_str(), &actions, &attributes, exec_list(command).data(),
                                exec_list(environment).data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) fail("cannot start {}: {}; check Belay's installation", command.front(), errno_text(error));
}

Helper::~Helper() {
  // If the daemon has reaped it along with its ranks, the number may be another process's by now.
  if (waitpid(pid_, nullptr, WNOHANG) != 0) return;
  kill(pid_, SIGKILL);
  TEMP_FAILURE_RETRY(waitpid(pid_, nullptr, 0));
}

std::vector<std::string> pmix_server_environment() {
  std::vector<std::string> environment{"PMIX_MCA_gds=hash", "PMIX_MCA_psec=native",
                                       "HWLOC_PLUGINS_PATH=", "HWLOC_SYNTHETIC=pu:1"};
  if (const char* path = getenv("LD_LIBRARY_PATH")) environment.push_back(fmt::format("LD_LIBRARY_PATH={}", path));
  return environment;
}

}  // namespace belay::runtime::pmi
