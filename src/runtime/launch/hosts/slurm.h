// The Slurm allocation in which this process runs, if any.
#pragma once

#include <chrono>
#include <optional>
#include <string_view>
#include <vector>

#include "runtime/launch/hosts/hosts.h"

namespace belay::launch {

bool inside_slurm();

// Its nodes, each with as many slots as Slurm would start tasks there.
std::vector<Host> slurm_hosts();

// From the values of SLURM_JOB_NODELIST and SLURM_TASKS_PER_NODE: "node[1-4]" and "2(x3),1".
std::vector<Host> parse_slurm_hosts(std::string_view nodes, std::string_view tasks);

// Until its time limit; nothing outside an allocation or without a limit. May run squeue.
std::optional<std::chrono::seconds> slurm_time_left();

}  // namespace belay::launch
