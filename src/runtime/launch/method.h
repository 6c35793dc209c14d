// How a job's daemons are started: the options --launcher, --ssh, --fanout and --start-timeout.
#pragma once

#include <string>

#include "base/fields.h"
#include "runtime/launch/hosts/tree.h"

namespace belay::launch {

struct Method {
  std::string launcher;  // "ssh", "slurm" or "hydra"; empty for Slurm inside an allocation, and else ssh
  std::string ssh;       // a shell command that is called as ssh is; empty for ssh itself
  int fanout = kDefaultFanout;
  int timeout_ms = 30'000;  // for one daemon to report to its parent
  BELAY_FIELDS(launcher, ssh, fanout, timeout_ms)
};

}  // namespace belay::launch
