// What a daemon runs for each of its ranks, and the checks that it can.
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

// These do one daemon's part of their tasks. They may block, and touch nothing but their arguments.
Answer check_host(const task::Prepare& prepare, const task::Check& check, int daemon);
Answer roll_back_files(const task::Prepare& prepare, const task::RollBack& task, int daemon);

// For every rank that `start` places on the daemon. `socket` is where they find it.
std::map<int, RankCommand> rank_commands(const task::Prepare& prepare, const task::Start& start, int daemon,
                                         const std::string& socket);

}  // namespace belay::runtime
