// MPI_Comm_split_type: dividing a communicator by where its ranks run.

#include "mpi/api.h"
#include "mpi/comm/context.h"
#include "mpi/comm/create.h"
#include "mpi/core/error.h"
#include "mpi/core/process.h"
#include "mpi/env/hardware.h"
#include "mpi/env/session.h"
#include "mpi/info/info.h"

namespace belay::mpi {
namespace {

constexpr std::string_view kResourceTypeKey = "mpi_hw_resource_type";
constexpr std::string_view kSharedMemoryResource = "mpi_shared_memory";

using Colour = std::optional<std::int64_t>;

// Ranks count as neighbours if they began on one host and are on one now. So a restart on fewer hosts changes no
// answer, and after any other the ranks of one colour can still share memory. The colour is the lowest such rank, since
// a host's number may change while some ranks are in the split and others have yet to come, or before a replay.
std::int64_t host_colour() {
  const auto hosts_of = [](int rank) { return std::pair(process.first_hosts[rank], process.hosts[rank]); };
  int lowest = 0;
  while (hosts_of(lowest) != hosts_of(process.rank)) ++lowest;
  return lowest;
}

Colour resource_colour(const HardwareResource& resource) {
  const std::optional<int> instance = resource.own_instance();
  if (!instance) return {};
  return mix_context(host_colour(), *instance);
}

Colour guided_colour(const Comm& comm, int split_type, const Hints& hints) {
  if (const std::string* type = hints.find(kResourceTypeKey)) {
    if (*type == kSharedMemoryResource) return host_colour();
    const HardwareResource* resource = find_hardware_resource(*type);
    return resource ? resource_colour(*resource) : Colour();
  }
  const std::string* name = hints.find("mpi_pset_name");
  if (split_type != MPI_COMM_TYPE_RESOURCE_GUIDED || !name || comm.session() == 0) return {};
  const Ref<Group> members = find_process_set(*name);
  return members ? Colour(members->digest()) : Colour();
}

// The coarsest division that divides at all. A part as large as the whole has every rank, so all agree on going on.
Ref<Comm> split_unguided(Comm& comm, int key) {
  for (const HardwareResource& resource : hardware_resources()) {
    Ref<Comm> part = split(comm, resource_colour(resource), key);
    if (part && part->size() == comm.size()) continue;
    if (part) part->hints.set(kResourceTypeKey, resource.name);
    return part;
  }
  return {};
}

Ref<Comm> split_by_type(Comm& comm, int split_type, int key, const Hints& hints) {
  switch (split_type) {
    case MPI_UNDEFINED: return split(comm, {}, key);
    case MPI_COMM_TYPE_SHARED: return split(comm, host_colour(), key);
    case MPI_COMM_TYPE_HW_UNGUIDED: return split_unguided(intracommunicator(comm.handle()), key);
    case MPI_COMM_TYPE_HW_GUIDED:
    case MPI_COMM_TYPE_RESOURCE_GUIDED: {
      Ref<Comm> part = split(comm, guided_colour(comm, split_type, hints), key);
      if (const std::string* type = hints.find(kResourceTypeKey); part && type)
        part->hints.set(kResourceTypeKey, *type);
      return part;
    }
    default: error(MPI_ERR_ARG, "{} is not a split type", split_type);
  }
}

}  // namespace

void api::Comm_split_type(MPI_Comm comm, int split_type, int key, MPI_Info info, MPI_Comm* newcomm) {
  Comm& parent = Comm::from(comm);
  const Hints hints = Hints::of(info);
  MPI_Comm& result = required(newcomm, "newcomm");
  const Ref<Comm> part = split_by_type(parent, split_type, key, hints);
  if (part) adopt_comm_hints(*part, hints);
  // The standard has this kind of split tell the caller, in the caller's own info object, what it divided by.
  if (Info* given = Info::find(info); given && part && split_type == MPI_COMM_TYPE_HW_UNGUIDED)
    given->hints.set(kResourceTypeKey, *part->hints.find(kResourceTypeKey));
  result = publish_child(part, parent);
}

}  // namespace belay::mpi
