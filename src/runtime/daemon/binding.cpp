#include "runtime/daemon/binding.h"

#include <hwloc.h>

#include <algorithm>
#include <cstdlib>
#include <memory>

#include "base/error.h"

namespace belay::runtime {
namespace {

hwloc_obj_type_t object_type(Binding binding) {
  switch (binding) {
    case Binding::kHardwareThread: return HWLOC_OBJ_PU;
    case Binding::kNuma: return HWLOC_OBJ_NUMANODE;
    case Binding::kSocket: return HWLOC_OBJ_PACKAGE;
    default: return HWLOC_OBJ_CORE;
  }
}

// The allowed CPUs of each core, socket or the like, with neighbours next to each other.
std::vector<Cpus> cpus_by_object(hwloc_obj_type_t type, const Cpus& allowed) {
  // Plug-ins find devices, and the x86 component visits every CPU; both are slow, and neither is needed.
  setenv("HWLOC_PLUGINS_PATH", "", 0);
  setenv("HWLOC_COMPONENTS", "-x86", 0);
  hwloc_topology_t topology = nullptr;
  if (hwloc_topology_init(&topology) != 0) fail_errno("cannot read this host's topology");
  const std::unique_ptr<hwloc_topology, void (*)(hwloc_topology_t)> owner(topology, hwloc_topology_destroy);
  hwloc_topology_set_cache_types_filter(topology, HWLOC_TYPE_FILTER_KEEP_NONE);
  if (hwloc_topology_load(topology) != 0) fail_errno("cannot read this host's topology");

  std::vector<Cpus> objects;
  for (hwloc_obj_t object = nullptr; (object = hwloc_get_next_obj_by_type(topology, type, object));) {
    Cpus cpus;
    std::copy_if(allowed.begin(), allowed.end(), std::back_inserter(cpus),
                 [&](int cpu) { return hwloc_bitmap_isset(object->cpuset, cpu); });
    if (!cpus.empty()) objects.push_back(std::move(cpus));
  }
  return objects;
}

std::vector<Cpus> one_by_one(const std::vector<Cpus>& groups) {
  std::vector<Cpus> single;
  for (const Cpus& group : groups) {
    for (const int cpu : group) single.push_back({cpu});
  }
  return single;
}

}  // namespace

std::vector<Cpus> share_cores(const std::vector<Cpus>& cores, int ranks, int threads) {
  const std::vector<Cpus> units = std::ssize(cores) >= ranks ? cores : one_by_one(cores);
  std::vector<Cpus> shares(ranks);
  for (std::size_t unit = 0; unit < units.size(); ++unit) {
    Cpus& share = shares[unit * ranks / units.size()];
    share.insert(share.end(), units[unit].begin(), units[unit].end());
  }
  const bool roomy =
      std::all_of(shares.begin(), shares.end(), [&](const Cpus& cpus) { return std::ssize(cpus) >= threads; });
  return roomy ? shares : std::vector<Cpus>(ranks);
}

std::vector<Cpus> bind_ranks(Binding binding, int ranks, int threads) {
  std::vector<Cpus> bound(ranks);
  const Cpus allowed = launch::allowed_cpus();
  if (binding == Binding::kNone || ranks == 0) return bound;
  if (binding == Binding::kAuto) {
    if (ranks == 1 || ranks > std::ssize(allowed)) return bound;
    // With one CPU each there is no choice to make, and so no need to scan the topology.
    const bool exact = ranks == std::ssize(allowed);
    return share_cores(exact ? one_by_one({allowed}) : cpus_by_object(HWLOC_OBJ_CORE, allowed), ranks, threads);
  }
  const std::vector<Cpus> objects = cpus_by_object(object_type(binding), allowed);
  for (int rank = 0; rank < ranks && !objects.empty(); ++rank) bound[rank] = objects[rank % objects.size()];
  return bound;
}

}  // namespace belay::runtime
