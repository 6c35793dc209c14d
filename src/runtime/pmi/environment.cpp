#include "runtime/pmi/environment.h"

#include <algorithm>

#include "base/path.h"
#include "base/restrictions.h"

namespace belay::runtime::pmi {
namespace {

// How srun, Hydra and mpirun tell a library about their own job, as under `belay launch`.
constexpr std::string_view kForeignPrefixes[] = {"PMI_",
                                                 "PMIX_",
                                                 "OMPI_COMM_WORLD_",
                                                 "OMPI_MCA_orte_",
                                                 "OMPI_MCA_ess",
                                                 "OMPI_MCA_pmix",
                                                 "OMPI_APP_CTX_",
                                                 "OMPI_NUM_APP_CTX=",
                                                 "OMPI_UNIVERSE_SIZE=",
                                                 "OMPI_FILE_LOCATION=",
                                                 "MPI_LOCAL",
                                                 "OMPI_FIRST_RANKS=",
                                                 "I_MPI_PMI",
                                                 "MPIR_CVAR_PMI_VERSION="};

constexpr const char* kEnforced[] = {
    // The library cannot see the application's munmap(), so it would keep a stale registration of freed pages, and
    // RDMA would then go to the wrong memory. Without memory events UCX cannot make a cache of any kind.
    "UCX_RCACHE_ENABLE=n",
    "UCX_IB_REG_METHODS=direct",
    "UCX_KNEM_RCACHE=n",
    "UCX_MEMTYPE_CACHE=n",
    "UCX_MEM_EVENTS=n",
    "FI_MR_CACHE_MAX_COUNT=0",
    "OMPI_MCA_mpi_leave_pinned=0",
    "OMPI_MCA_mpi_leave_pinned_pipeline=0",
    "OMPI_MCA_memory=^patcher",
    "MV2_USE_LAZY_MEM_UNREGISTER=0",
    // No one version of UCX knows all of those.
    "UCX_WARN_UNUSED_ENV_VARS=n",
    // Belay's own wait loop decides when to yield.
    "OMPI_MCA_mpi_yield_when_idle=0",
    // The shared stores of PMIx want an address of their own choice, outside the guest.
    "PMIX_MCA_gds=hash",
    // Open MPI 4.1 would otherwise decide that nothing launched it, or that Slurm did.
    "OMPI_MCA_schizo=ompi",
    // Hosts exchange addresses only in fences.
    "OMPI_MCA_pmix_base_async_modex=0",
    "OMPI_MCA_pmix_base_collect_data=1",
};

constexpr const char* kDefaults[] = {
    "UCX_LOG_FILE=stderr",  // standard output is the program's
    // So that a whole frame goes without asking the receiver. Open MPI 5 takes this name too.
    "OMPI_MCA_btl_vader_eager_limit=8256",
    "OMPI_MCA_mpi_param_check=0",
    // Belay uses only point-to-point calls, and each component that is left out saves a dlopen().
    "OMPI_MCA_coll=basic,libnbc,self",
    "OMPI_MCA_osc=sm",
    "OMPI_MCA_op=^avx",
};

// Probing for networks and devices that are not there takes most of a library's start.
constexpr const char* kDefaultsWithoutFabric[] = {
    "OMPI_MCA_pml=ob1",
    "HWLOC_PLUGINS_PATH=",
    "HWLOC_COMPONENTS=-pci,-linuxio,-x86",
};

std::string_view name_in(std::string_view entry) { return entry.substr(0, entry.find('=')); }

void set_default(Environment& environment, const std::string& entry) {
  if (!value_of(environment, name_in(entry))) environment.push_back(entry);
}

}  // namespace

std::optional<std::string> value_of(const Environment& environment, std::string_view name) {
  for (const std::string& entry : environment) {
    if (entry.size() > name.size() && name_in(entry) == name) return entry.substr(name.size() + 1);
  }
  return std::nullopt;
}

void set_entry(Environment& environment, const std::string& entry) {
  std::erase_if(environment, [&](const std::string& old) { return name_in(old) == name_in(entry); });
  environment.push_back(entry);
}

bool host_has_fabric() {
  return !list_folder("/sys/class/infiniband").empty() || !list_folder("/sys/class/cxi").empty() ||
         path_exists("/dev/kgni0");
}

Environment backend_environment(Environment job, const Library& library, const Site& site) {
  std::erase_if(job, [](const std::string& entry) {
    return std::ranges::any_of(kForeignPrefixes, [&](std::string_view prefix) { return entry.starts_with(prefix); });
  });
  for (const char* entry : kEnforced) set_entry(job, entry);
  for (const char* entry : kDefaults) set_default(job, entry);
  if (site.one_host || !site.has_fabric) {
    const bool network_chosen = value_of(job, "OMPI_MCA_mtl") || value_of(job, "OMPI_MCA_pml");
    for (const char* entry : kDefaultsWithoutFabric) set_default(job, entry);
    if (!network_chosen) set_default(job, site.one_host ? "OMPI_MCA_btl=self,vader" : "OMPI_MCA_btl=self,vader,tcp");
  }
  if (site.one_host && !value_of(job, "UCX_NET_DEVICES")) set_default(job, "UCX_TLS=self,sm");
  const bool uses_sockets = !site.one_host && !site.has_fabric;
  // So that a whole frame is one write to the socket, and goes without asking the receiver.
  if (uses_sockets && !value_of(job, "UCX_TCP_RX_SEG_SIZE")) {
    for (const char* entry : {"UCX_TCP_TX_SEG_SIZE=64K", "UCX_RNDV_THRESH=64K"}) set_default(job, entry);
  }
  // MPICH 5.0.2 hangs on UCX 1.22's TCP transport when ranks start by sending each other long messages.
  if (uses_sockets && library.has_ucx_and_libfabric) set_default(job, "MPIR_CVAR_CH4_NETMOD=ofi");
  if (library.family == Family::kOpenMpi) {
    if (!single_copy_obstacle().empty()) {  // Open MPI would try it for every long message, and complain each time.
      for (const char* entry : {"OMPI_MCA_btl_vader_single_copy_mechanism=none", "OMPI_MCA_smsc=^cma"})
        set_default(job, entry);
    }
    for (const char* name : {"btl_vader_backing_directory", "btl_sm_backing_directory", "orte_tmpdir_base"}) {
      set_entry(job, std::string("OMPI_MCA_") + name + "=" + site.scratch);
    }
  }
  return job;
}

}  // namespace belay::runtime::pmi
