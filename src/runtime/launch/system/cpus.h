// The CPUs on which a process may run, on hosts with more of them than one cpu_set_t holds.
#pragma once

#include <vector>

namespace belay::launch {

using Cpus = std::vector<int>;

// Of this process, in order. Throws a Failure.
Cpus allowed_cpus();

// Confines this process, unless `cpus` is empty or the kernel refuses. It may be called between fork and exec.
void run_on(const Cpus& cpus);

}  // namespace belay::launch
