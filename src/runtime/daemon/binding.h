// Which CPUs the ranks of a host run on.
#pragma once

#include <vector>

#include "runtime/job.h"
#include "runtime/launch/system/cpus.h"

namespace belay::runtime {

using launch::Cpus;  // empty for no binding

// One set for each of `ranks` ranks that run `threads` threads each.
std::vector<Cpus> bind_ranks(Binding binding, int ranks, int threads);

// The automatic binding: equal shares of whole cores, which together cover the host, so that threads and other jobs
// have as much room as without binding. Nothing is bound unless every thread can have a CPU.
std::vector<Cpus> share_cores(const std::vector<Cpus>& cores, int ranks, int threads);

}  // namespace belay::runtime
