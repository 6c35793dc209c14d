// Runs other programs: ssh, srun, the loader. libuv's own processes will not do, since they outlive a parent that is
// killed, and an ssh to a host that does not answer would then stay for minutes.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/fd.h"

namespace belay::launch {

using Clock = std::chrono::steady_clock;

std::vector<std::string> own_environment();

// Sets NAME=VALUE in an environment, in place of any other value.
void set_variable(std::vector<std::string>& environment, const std::string& setting);

struct Command {
  std::vector<std::string> words;
  std::vector<std::string> environment = own_environment();
  std::string directory;  // ignored where it does not exist
  int input = -1;         // -1 for /dev/null
  int output = -1;        // for both streams; with -1, standard error stays ours
  int terminal = -1;      // ours, if it is to be the foreground job there and not in a session of its own
  bool outlives_us = false;
  std::function<int()> body;  // runs in place of a program, and returns the status; only for a caller without threads
};

// A child in a session of its own, out of the terminal's reach. Destroying it kills it with its process group.
class Process {
 public:
  // A program that cannot be run says so on its standard error and exits with 127.
  explicit Process(const Command& command);
  Process(const Process&) = delete;
  ~Process();

  // As a shell gives it, once the process has ended. Does not block.
  std::optional<int> status();
  std::optional<int> wait_until(Clock::time_point deadline);

  void signal(int number) const;

 private:
  pid_t pid_;
  std::optional<int> status_;
};

struct Pipe {
  Pipe();
  Fd read;
  Fd write;
};

// Has the kernel send SIGKILL to `target`, a process or a negated group, when input comes to `fd` or its peer closes.
void kill_when_ready(const Fd& fd, pid_t target);

// Whether `fd` became ready for the poll(2) `events` in time.
bool wait_for(int fd, short events, Clock::time_point deadline);

struct Finished {
  std::optional<int> status;  // nothing if it ran out of time
  std::string output;
};

Finished run_to_end(Command command, Clock::duration limit);

}  // namespace belay::launch
