// What a site's own launcher (srun, Hydra, Open MPI's mpirun and others) tells each process that it starts. MPI_Init
// reads this when no Belay daemon has started the rank, so that N copies of a program never run as N jobs of one rank.
#pragma once

#include <cstdlib>
#include <optional>
#include <string>
#include <string_view>

namespace belay {

struct ForeignLaunch {
  const char* launcher;  // for messages
  int rank;
  int size;  // 0 if the launcher does not say
  bool on_one_host = false;
};

// The innermost launcher comes first: mpirun and Hydra may themselves run in a Slurm step.
inline std::optional<ForeignLaunch> foreign_launch() {
  constexpr struct {
    const char* launcher;
    const char* rank;
    const char* size;
    const char* local_size;  // empty where a launcher has no such variable
    const char* hosts;
  } kLaunchers[] = {
      {"mpirun", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_SIZE", ""},
      {"mpiexec", "PMI_RANK", "PMI_SIZE", "MPI_LOCALNRANKS", ""},
      {"flux run", "FLUX_TASK_RANK", "FLUX_JOB_SIZE", "", "FLUX_JOB_NNODES"},
      // A batch script has SLURM_PROCID and SLURM_NTASKS too, but it is no step.
      {"srun", "SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "", "SLURM_STEP_NUM_NODES"},
  };
  const auto has_value = [](const char* name, std::string_view wanted) {
    const char* value = std::getenv(name);
    return value && value == wanted;
  };
  for (const auto& names : kLaunchers) {
    const char* rank = std::getenv(names.rank);
    const char* size = std::getenv(names.size);
    if (!rank || !size) continue;
    const bool on_one_host = has_value(names.local_size, size) || has_value(names.hosts, "1");
    return ForeignLaunch{names.launcher, std::atoi(rank), std::atoi(size), on_one_host};
  }
  for (const char* name : {"PMIX_RANK", "PMI_ID", "PALS_RANKID"}) {
    if (const char* rank = std::getenv(name)) return ForeignLaunch{"the launcher", std::atoi(rank), 0};
  }
  return std::nullopt;
}

// Why this process must not run as a job of its own; empty if it may.
inline std::string foreign_launch_refusal() {
  const std::optional<ForeignLaunch> launch = foreign_launch();
  if (!launch || (launch->size <= 1 && launch->rank == 0)) return "";
  return std::string("this is one of several processes that ") + launch->launcher +
         " started, and each would run as a job of one rank; put `belay launch` before the program, or start it with "
         "`belay run`";
}

}  // namespace belay
