// What a daemon runs for each of its ranks.
#pragma once

#include <map>

#include "runtime/daemon/spawn.h"
#include "runtime/protocol/messages.h"

namespace belay::runtime {

// See control::Attach::loader.
std::vector<std::string> loader_settings();
std::string criu_checkpointer();

// The job's environment without what an outer launcher has told its own processes.
std::vector<std::string> clean_environment(const Job& job);

// What all ranks of a program have in common. Throws a Failure if it cannot be found.
RankCommand program_command(const Job& job, const Program& program);

// For every rank that `start` places on the daemon. `socket` is where they find it.
std::map<int, RankCommand> rank_commands(const task::Prepare& prepare, const task::Start& start, int daemon,
                                         const std::string& socket);

}  // namespace belay::runtime
