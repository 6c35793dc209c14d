#include "runtime/daemon/rank_commands.h"

#include <algorithm>
#include <set>

#include "abi/environment.h"
#include "base/error.h"
#include "base/path.h"
#include "control/rank_messages.h"
#include "runtime/daemon/binding.h"
#include "runtime/launch/host_check.h"
#include "runtime/launch/process.h"
#include "runtime/pmi/library.h"
#include "store/folder.h"
#include "store/image/image.h"

namespace belay::runtime {
namespace {

constexpr int kStatusNotFound = 127;

std::string directory_of(const Job& job, const Program& program) {
  if (program.directory.empty()) return job.directory;
  return program.directory.starts_with('/') ? program.directory : job.directory + "/" + program.directory;
}

RankCommand program_command(const Job& job, const Program& program) {
  RankCommand command{.arguments = program.arguments, .directory = directory_of(job, program)};
  command.environment = clean_environment(job);
  launch::set_variable(command.environment, "PWD=" + command.directory);
  for (const std::string& setting : program.environment) launch::set_variable(command.environment, setting);
  command.environment = abi::rank_environment(install_prefix(), std::move(command.environment));
  command.path = launch::find_program(program.arguments.at(0), command.directory, command.environment);
  return command;
}

RankCommand restorer_command(const task::Prepare& prepare, CheckpointId from, int rank, const std::string& socket) {
  const std::string path = fmt::format("{}/libexec/belay/{}", install_prefix(), store::image::kRestorerName);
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
  for (const auto& [from_path, to_path] : prepare.moved) command.arguments.insert(command.arguments.end(), {"--moved", from_path, to_path});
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

std::string check_library(const Job& job, const std::string& mpi) {
  try {
    const pmi::Library library = pmi::find_library(mpi, clean_environment(job));
    return mpi == "auto" ? pmi::choice_of(library.family) : mpi;
  } catch (const Failure&) {
    // A program without MPI needs none, and any other is told when it calls MPI_Init.
    if (mpi == "auto") return mpi;
    throw;
  }
}

void check_start(const task::Prepare& prepare, CheckpointId from, const Ranks& ranks, Answer& answer) {
  std::set<int> programs;
  for (const int rank : ranks) programs.insert(prepare.job.program_of(rank));
  for (const int index : programs) {
    const Program& program = prepare.job.programs[index];
    launch::check_directory(directory_of(prepare.job, program));
    if (from != kNoCheckpoint) continue;
    answer.status = kStatusNotFound;
    const RankCommand command = program_command(prepare.job, program);
    if (prepare.many_hosts) launch::check_libraries(command.path, command.directory, command.environment);
    answer.status = 0;
  }
  if (from == kNoCheckpoint) return;
  for (const int rank : ranks) {
    store::image::check_cpu(store::image::summarize(store::image_path(prepare.folder, from, rank)).cpu_features);
  }
}

}  // namespace

std::string install_prefix() {
  static const std::string prefix = parent_path(parent_path(launch::own_program()));
  return prefix;
}

Ranks ranks_of(int daemon, const launch::Placement& placement) {
  Ranks ranks;
  for (int rank = 0; rank < std::ssize(placement); ++rank) {
    if (placement[rank] == daemon) ranks.push_back(rank);
  }
  return ranks;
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

Answer check_host(const task::Prepare& prepare, const task::Check& check, const Ranks& ranks, const std::string& host) {
  Answer answer{.crowded = ranks.size() > allowed_cpus().size()};
  try {
    if (check.starting && !prepare.folder_mark.empty()) launch::check_folder(prepare.folder, prepare.folder_mark);
    if (ranks.empty()) return answer;
    if (check.starting) check_start(prepare, check.from, ranks, answer);
    if (!check.mpi.empty()) answer.library = check_library(prepare.job, check.mpi);
  } catch (const store::image::Damaged& damage) {
    answer.error = damage.what();
    answer.damaged = true;
  } catch (const Failure& failure) {
    answer.error = fmt::format("on {}: {}", host, failure.what());
  }
  return answer;
}

std::map<int, RankCommand> rank_commands(const task::Prepare& prepare, const task::Start& start, int daemon,
                                         const std::string& socket) {
  const Job& job = prepare.job;
  const Ranks ranks = ranks_of(daemon, start.placement);
  std::vector<Cpus> cpus = bind_ranks(job.options.binding, std::ssize(ranks), threads_per_rank(job));
  std::map<int, RankCommand> programs, commands;
  for (std::size_t local = 0; local < ranks.size(); ++local) {
    const int rank = ranks[local];
    const RankSetting setting = rank < std::ssize(prepare.settings) ? prepare.settings[rank] : RankSetting{};
    RankCommand& command = commands[rank];
    if (start.from == kNoCheckpoint) {
      const int index = job.program_of(rank);
      if (!programs.contains(index)) programs[index] = program_command(job, job.programs[index]);
      command = programs[index];
      const auto set = [&](const char* name, const auto& value) {
        launch::set_variable(command.environment, fmt::format("{}={}", name, value));
      };
      for (const std::string& entry : setting.environment) launch::set_variable(command.environment, entry);
      set(control::kSocketVariable, socket);
      set(control::kRankVariable, rank);
      set(control::kSizeVariable, job.ranks());
      set("BELAY_LOCAL_RANK", local);
      set("BELAY_LOCAL_SIZE", ranks.size());
      if (prepare.stoppable) set(control::kShieldVariable, 1);
    } else {
      command = restorer_command(prepare, start.from, rank, socket);
    }
    command.cpus = setting.cpus.empty() ? std::move(cpus[local]) : setting.cpus;
    command.shielded = prepare.stoppable;
    command.reads_input = rank == job.options.input_rank;
  }
  return commands;
}

}  // namespace belay::runtime
