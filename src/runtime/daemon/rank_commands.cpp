#include "runtime/daemon/rank_commands.h"

#include <algorithm>

#include "abi/environment.h"
#include "base/error.h"
#include "base/program.h"
#include "control/rank_messages.h"
#include "runtime/daemon/binding.h"
#include "runtime/launch/hosts/host_check.h"
#include "runtime/launch/system/process.h"
#include "store/folder.h"
#include "store/image/image.h"

namespace belay::runtime {
namespace {

RankCommand restorer_command(const task::Prepare& prepare, CheckpointId from, int rank, const std::string& socket) {
  const std::string path = helper_program(store::image::kRestorerName);
  RankCommand command{.path = path, .environment = clean_environment(prepare.job), .directory = "/", .restoring = true};
  command.arguments = {path,
                       "--image",
                       store::image_path(prepare.folder, from, rank),
                       "--objects",
                       store::objects_path(prepare.folder),
                       "--handoff",
                       socket,
                       "--report",
                       std::to_string(kReportFd)};
  for (const auto& [from_path, to_path] : prepare.moved)
    command.arguments.insert(command.arguments.end(), {"--moved", from_path, to_path});
  return command;
}

int threads_per_rank(const Job& job) {
  constexpr std::string_view kSetting = "OMP_NUM_THREADS=";
  int threads = 1;
  const auto read = [&](const std::vector<std::string>& environment) {
    for (const std::string& entry : environment) {
      if (entry.starts_with(kSetting)) threads = std::max(threads, std::atoi(entry.c_str() + kSetting.size()));
    }
  };
  read(job.environment);
  for (const Program& program : job.programs) read(program.environment);
  return threads;
}

}  // namespace

std::string criu_checkpointer() { return helper_program("belay-criu"); }

std::vector<std::string> loader_settings() {
  std::vector<std::string> settings = abi::rank_environment(install_prefix(), {});
  std::erase_if(settings, [](const std::string& entry) { return !entry.starts_with("LD_"); });
  return settings;
}

std::vector<std::string> clean_environment(const Job& job) {
  std::vector<std::string> environment = abi::native_environment(job.environment);
  std::erase_if(environment, [](const std::string& entry) {
    const bool pmix = entry.starts_with("PMIX_") && !entry.starts_with("PMIX_MCA_");
    return pmix || entry.starts_with("PMI_") || entry.starts_with("OMPI_COMM_WORLD_") ||
           entry.starts_with(control::kShieldVariable);
  });
  return environment;
}

RankCommand program_command(const Job& job, const Program& program) {
  RankCommand command{.arguments = program.arguments, .directory = job.directory_of(program)};
  command.environment = clean_environment(job);
  launch::set_variable(command.environment, "PWD=" + command.directory);
  for (const std::string& setting : program.environment) launch::set_variable(command.environment, setting);
  command.environment = abi::rank_environment(install_prefix(), std::move(command.environment));
  command.path = launch::find_program(program.arguments.at(0), command.directory, command.environment);
  return command;
}

std::map<int, RankCommand> rank_commands(const task::Prepare& prepare, const task::Start& start, int daemon,
                                         const std::string& socket) {
  const Job& job = prepare.job;
  const Ranks ranks = ranks_of(daemon, start.placement);
  const std::vector<Cpus> cpus = bind_ranks(job.options.binding, std::ssize(ranks), threads_per_rank(job));
  std::map<int, RankCommand> programs, commands;
  for (std::size_t local = 0; local < ranks.size(); ++local) {
    const int rank = ranks[local];
    const RankSetting setting = rank < std::ssize(prepare.settings) ? prepare.settings[rank] : RankSetting{};
    RankCommand& command = commands[rank];
    if (start.sources.empty()) {
      const int index = job.program_of(rank);
      if (!programs.contains(index)) programs[index] = program_command(job, job.programs[index]);
      command = programs[index];
      const auto set = [&](std::initializer_list<const char*> names, const auto& value) {
        for (const char* name : names) launch::set_variable(command.environment, fmt::format("{}={}", name, value));
      };
      // Wrapper scripts, and some libraries, read the names that Open MPI's and MPICH's launchers set.
      set({control::kRankVariable, "OMPI_COMM_WORLD_RANK", "PMI_RANK"}, rank);
      set({control::kSizeVariable, "OMPI_COMM_WORLD_SIZE", "PMI_SIZE"}, job.ranks());
      set({"BELAY_LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID"}, local);
      set({"BELAY_LOCAL_SIZE", "OMPI_COMM_WORLD_LOCAL_SIZE", "MPI_LOCALNRANKS"}, ranks.size());
      for (const std::string& entry : setting.environment) launch::set_variable(command.environment, entry);
      set({control::kSocketVariable}, socket);
      if (prepare.stoppable) set({control::kShieldVariable}, 1);
      command.held = job.options.hold == Hold::kExec;
    } else {
      command = restorer_command(prepare, source_of(start.sources, rank), rank, socket);
    }
    command.cpus = setting.cpus.empty() ? cpus[local] : setting.cpus;
    command.shielded = prepare.stoppable;
    command.reads_input = rank == job.options.input_rank;
  }
  return commands;
}

}  // namespace belay::runtime
