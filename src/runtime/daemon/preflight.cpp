#include "runtime/daemon/preflight.h"

#include <set>

#include "base/error.h"
#include "runtime/daemon/rank_commands.h"
#include "runtime/launch/hosts/host_check.h"
#include "runtime/launch/system/cpus.h"
#include "runtime/launch/system/process.h"
#include "runtime/pmi/library.h"
#include "snapshot/rollback/restore.h"
#include "store/folder.h"
#include "store/image/image.h"

namespace belay::runtime {
namespace {

constexpr int kStatusNotFound = 127;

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

}  // namespace belay::runtime
