// The parts of a host to which a rank may be confined, as Linux describes them. The rank loads no hwloc, which could
// clash with the application's, but the parts go by hwloc's names since programs ask for those.
#pragma once

#include <optional>
#include <span>
#include <string_view>

namespace belay::mpi {

struct HardwareResource {
  std::string_view name;
  // The lowest CPU that shares this part with `cpu`, or -1 if Linux does not say.
  int (*lowest_cpu)(int cpu);

  // Which one of them holds all the CPUs on which this thread may run, if one does.
  std::optional<int> own_instance() const;
};

// From the whole host down.
std::span<const HardwareResource> hardware_resources();
// The provider's prefix is optional, and letter case does not count. Null for an unknown name.
const HardwareResource* find_hardware_resource(std::string_view name);

}  // namespace belay::mpi
