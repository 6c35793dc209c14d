// A child process that serves a World, or PMIx tools.
#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

namespace belay::runtime::pmi {

// It has a session of its own and all signals blocked, since what a terminal or a batch system sends to a whole job is
// not meant for it. It is killed and reaped with this object; without one, it must see for itself that it should end.
class Helper {
 public:
  // `input` and `output` become its standard input and output; -1 is /dev/null.
  Helper(const std::vector<std::string>& command, const std::vector<std::string>& environment, int input, int output);
  ~Helper();
  Helper(const Helper&) = delete;
  Helper& operator=(const Helper&) = delete;

 private:
  pid_t pid_ = 0;
};

// For a helper that holds OpenPMIx's server. That needs no topology, and has no use for what the job's environment says
// to other builds of PMIx.
std::vector<std::string> pmix_server_environment();

}  // namespace belay::runtime::pmi
