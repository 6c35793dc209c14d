#include "runtime/launch/system/cpus.h"

#include <sched.h>

#include "base/error.h"

namespace belay::launch {
namespace {

// The most that a kernel can be built for.
constexpr int kMostCpus = 8192;
using CpuMask = cpu_set_t[kMostCpus / CPU_SETSIZE];

}  // namespace

Cpus allowed_cpus() {
  CpuMask mask;
  if (sched_getaffinity(0, sizeof mask, mask) != 0) fail_errno("cannot learn which CPUs this process may use");
  Cpus cpus;
  for (int cpu = 0; cpu < kMostCpus; ++cpu) {
    if (CPU_ISSET_S(cpu, sizeof mask, mask)) cpus.push_back(cpu);
  }
  return cpus;
}

void run_on(const Cpus& cpus) {
  CpuMask mask{};
  for (const int cpu : cpus) CPU_SET_S(cpu, sizeof mask, mask);
  if (!cpus.empty()) sched_setaffinity(0, sizeof mask, mask);
}

}  // namespace belay::launch
