#include "mpi/env/hardware.h"

#include <sched.h>
#include <unistd.h>

#include <cstdlib>

#include "base/fd.h"
#include "mpi/api.h"
#include "mpi/core/error.h"
#include "mpi/info/hints.h"
#include "mpi/info/text.h"

namespace belay::mpi {
namespace {

int first_cpu_listed(int cpu, std::string_view file) {
  try {
    return std::atoi(read_file(fmt::format("/sys/devices/system/cpu/cpu{}/{}", cpu, file)).c_str());
  } catch (const Failure&) {
    return -1;
  }
}

int first_cpu_of_numa_node(int cpu) {
  for (int node = 0; access(fmt::format("/sys/devices/system/node/node{}", node).c_str(), F_OK) == 0; ++node)
    if (const int first = first_cpu_listed(cpu, fmt::format("node{}/cpulist", node)); first >= 0) return first;
  return -1;
}

constexpr HardwareResource kHardwareResources[] = {
    {"hwloc://Machine", [](int) { return 0; }},
    {"hwloc://Package", [](int cpu) { return first_cpu_listed(cpu, "topology/core_siblings_list"); }},
    {"hwloc://NUMANode", first_cpu_of_numa_node},
    {"hwloc://L3Cache", [](int cpu) { return first_cpu_listed(cpu, "cache/index3/shared_cpu_list"); }},
    {"hwloc://L2Cache", [](int cpu) { return first_cpu_listed(cpu, "cache/index2/shared_cpu_list"); }},
    {"hwloc://Core", [](int cpu) { return first_cpu_listed(cpu, "topology/thread_siblings_list"); }},
    {"hwloc://PU", [](int cpu) { return cpu; }},
};

std::string_view without_provider(std::string_view name) { return name.substr(name.rfind('/') + 1); }

}  // namespace

std::optional<int> HardwareResource::own_instance() const {
  constexpr int kMostCpus = 8192;  // the kernel's own limit
  cpu_set_t allowed[kMostCpus / CPU_SETSIZE];
  if (sched_getaffinity(0, sizeof allowed, allowed) != 0) return {};
  std::optional<int> instance;
  for (int cpu = 0; cpu < kMostCpus; ++cpu) {
    if (!CPU_ISSET_S(cpu, sizeof allowed, allowed)) continue;
    const int lowest = lowest_cpu(cpu);
    if (lowest < 0 || instance.value_or(lowest) != lowest) return {};
    instance = lowest;
  }
  return instance;
}

std::span<const HardwareResource> hardware_resources() { return kHardwareResources; }

const HardwareResource* find_hardware_resource(std::string_view name) {
  for (const HardwareResource& resource : kHardwareResources)
    if (equal_ignoring_case(without_provider(resource.name), without_provider(name))) return &resource;
  return nullptr;
}

void api::Get_hw_resource_info(MPI_Info* hw_info) {
  MPI_Info& result = required(hw_info, "hw_info");
  Hints confined;
  for (const HardwareResource& resource : kHardwareResources)
    confined.set(resource.name, resource.own_instance() ? "true" : "false");
  result = confined.publish();
}

}  // namespace belay::mpi
