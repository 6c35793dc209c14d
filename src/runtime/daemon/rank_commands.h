// What a daemon runs for each of its ranks, and the checks that it can.
#pragma once

#include <map>

#include "runtime/daemon/spawn.h"
#include "runtime/protocol/messages.h"

namespace belay::runtime {

// Where Belay is installed: the folder above bin.
std::string install_prefix();

Ranks ranks_of(int daemon, const launch::Placement& placement);

// The job's environment without what an outer launcher has told its own processes.
std::vector<std::string> clean_environment(const Job& job);

// Does task::Check for the ranks of one host. It may block, and touches nothing but its arguments.
Answer check_host(const task::Prepare& prepare, const task::Check& check, const Ranks& ranks, const std::string& host);

// For every rank that `start` places on the daemon. `socket` is where they find it.
std::map<int, RankCommand> rank_commands(const task::Prepare& prepare, const task::Start& start, int daemon,
                                         const std::string& socket);

}  // namespace belay::runtime
