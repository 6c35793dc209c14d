// Runs a job in the foreground: this process becomes its coordinator.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "runtime/job.h"
#include "runtime/launch/hosts/placement.h"
#include "runtime/launch/starter.h"

namespace belay::runtime {

// For a job whose layout another launcher has chosen. Each member may be left empty.
struct Site {
  std::vector<launch::Host> hosts;  // in place of Options::hostfile and Options::hosts
  launch::Placement placement;
  std::vector<RankSetting> ranks;
  launch::StartElsewhere start_elsewhere;
};

// Changes the options that a job was saved with into those of this restart.
using Amend = std::function<void(Options&)>;

struct RunRequest {
  Job job = Job::here();
  std::string folder;  // --dir
  bool resume = false;
  bool overwrite = false;
  std::vector<std::string> files_to_empty;  // only if the job starts afresh
  Amend amend;                              // for --resume; if empty, job.options replace the saved ones
  Site site;
};

struct RestartRequest {
  std::string folder;
  std::optional<std::uint64_t> from;
  int ranks = 0;          // if not 0, the number that the checkpoint must have
  std::string directory;  // where the working directory has moved to
  bool force = false;     // go on although a file that should roll back has been replaced
  Amend amend;
  Site site;
};

// Both return the command's exit status. They throw a Failure for what they refuse before any process has started.
int run(RunRequest request);
int restart(RestartRequest request);

}  // namespace belay::runtime
