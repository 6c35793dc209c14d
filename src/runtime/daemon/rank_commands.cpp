#include "runtime/daemon/rank_commands.h"

#include <algorithm>
#include <set>

#include "abi/environment.h"
#include "base/error.h"
#include "base/path.h"
#include "base/program.h"
#include "control/rank_messages.h"
#include "runtime/daemon/binding.h"
#include "runtime/launch/hosts/host_check.h"
#include "runtime/launch/system/process.h"
#include "runtime/pmi/library.h"
#include "snapshot/rollback/restore.h"
#include "store/folder.h"
#include "store/image/image.h"

namespace belay::runtime {
namespace {

constexpr int kStatusNotFound = 127;

RankCommand program_command(const Job& job, const Program& program) {
  RankCommand command{.arguments = program.arguments, .directory = job.directory_of(program)};
  command.environment = clean_environment(job);
  launch::set_variable(command.environment, "PWD=" + command.directory);
  for (const std::string& setting : program.environment) launch::set_variable(command.environment, setting);
  command.environment = abi::rank_environment(install_prefix(), std::move(command.environment));
  command.path = launch::find_program(program.arguments.at(0), command.directory, command.environment);
  return command;
}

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

// One for each checkpoint from which the daemon restores a rank.
std::vector<snapshot::rollback::Request> file_requests(const task::Prepare& prepare, const task::RollBack& task,
                                                       int daemon) {
  std::vector<snapshot::rollback::Request> requests;
  for (const auto& [checkpoint, ranks] : task.sources) {
    snapshot::rollback::Request request{.folder = prepare.folder, .checkpoint = checkpoint, .force = task.force};
    for (int rank = 0; rank < std::ssize(task.placement); ++rank) {
      if (!includes(ranks, rank)) continue;
      request.ranks.push_back(rank);
      if (task.placement[rank] == daemon) request.ranks_here.push_back(rank);
    }
    request.leads = task.placement.at(request.ranks.front()) == daemon;
    request.others_go_on = request.ranks.size() < task.placement.size();
    if (!request.ranks_here.empty()) requests.push_back(std::move(request));
  }
  return requests;
}

void check_programs(const task::Prepare& prepare, bool restoring, const Ranks& ranks, Answer& answer) {
  std::set<int> programs;
  for (const int rank : ranks) programs.insert(prepare.job.program_of(rank));
  for (const int index : programs) {
    const Program& program = prepare.job.programs[index];
    launch::check_directory(prepare.job.directory_of(program));
    if (restoring) continue;
    answer.status = kStatusNotFound;
    const RankCommand command = program_command(prepare.job, program);
    if (prepare.many_hosts) launch::check_libraries(command.path, command.directory, command.environment);
    answer.status = 0;
  }
}

void check_images(const task::Prepare& prepare, const task::Check& check, int daemon) {
  for (const auto& request : file_requests(prepare, {check.placement, check.sources, check.force}, daemon)) {
    for (const int rank : request.ranks_here) {
      const std::string image = store::image_path(prepare.folder, request.checkpoint, rank);
      store::image::check_cpu(store::image::summarize(image).cpu_features);
    }
    snapshot::rollback::check_files(request);
  }
}

void check_criu(const Options& options) {
  if (options.recovery == Recovery::kNode || options.recovery == Recovery::kRank) {
    fail("--checkpointer criu stops the whole job for each checkpoint; use it with --recovery job or off");
  }
  launch::Finished check = launch::run_to_end({.words = {criu_checkpointer(), "check"}}, std::chrono::seconds(60));
  if (check.status != 0)
    fail("{}", check.status ? check.output.substr(0, check.output.find('\n')) : "`criu check` hangs");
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

Answer check_host(const task::Prepare& prepare, const task::Check& check, int daemon) {
  const Ranks ranks = ranks_of(daemon, check.placement);
  Answer answer{.crowded = ranks.size() > launch::allowed_cpus().size()};
  try {
    if (check.starting && !prepare.folder_mark.empty()) launch::check_folder(prepare.folder, prepare.folder_mark);
    if (ranks.empty()) return answer;
    if (check.starting && prepare.job.options.criu) check_criu(prepare.job.options);
    if (!check.mpi.empty()) answer.library = check_library(prepare.job, check.mpi);
    if (check.starting) check_programs(prepare, !check.sources.empty(), ranks, answer);
    check_images(prepare, check, daemon);
  } catch (const Failure& failure) {
    answer.error = failure.what();
    answer.damaged = dynamic_cast<const store::image::Damaged*>(&failure) != nullptr;
  }
  return answer;
}

Answer roll_back_files(const task::Prepare& prepare, const task::RollBack& task, int daemon) {
  Answer answer;
  try {
    for (const auto& request : file_requests(prepare, task, daemon))
      answer.merge({.blobs = snapshot::rollback::roll_back(request)});
  } catch (const Failure& failure) {
    answer.error = failure.what();
  }
  return answer;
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
