// Decides, from the command line and the job's folder, what there is to run; then hands that to a Coordinator.
#include "runtime/run.h"

#include <fcntl.h>

#include <algorithm>

#include "base/error.h"
#include "base/path.h"
#include "base/trust.h"
#include "control/codec.h"
#include "runtime/coordinator/coordinator.h"
#include "runtime/launch/system/process.h"

namespace belay::runtime {
namespace {

std::string invent_folder(const Job& job) {
  const std::string& program = job.programs.at(0).arguments.at(0);
  return fmt::format("{}/belay-{}-{}", job.directory, program.substr(program.rfind('/') + 1, 64), io::random_name(4));
}

Holdings take_folder(const std::string& folder) {
  Holdings holdings{.folder = folder};
  holdings.lock.emplace(folder);
  holdings.checkpoints = store::list_checkpoints(folder);
  return holdings;
}

void count_ranks(Job& job, const std::vector<launch::Host>& hosts) {
  std::int64_t counted = 0;
  for (const Program& program : job.programs) counted += program.ranks;
  std::int64_t free_slots = launch::total_slots(hosts, job.options.per_host) - counted;
  for (Program& program : job.programs) {
    if (program.ranks != 0) continue;
    program.ranks = static_cast<int>(std::max<std::int64_t>(std::exchange(free_slots, 0), 1));
    counted += program.ranks;
  }
  launch::check_rank_count(counted);
}

launch::Together inseparable_ranks(const Holdings& holdings) {
  launch::Together together;
  for (const store::Checkpoint& checkpoint : holdings.checkpoints) {
    if (!checkpoint.manifest || checkpoint.manifest->run != holdings.run) continue;
    for (auto& set : sharing_hosts(*checkpoint.manifest)) together.push_back(std::move(set));
  }
  return together;
}

void check_placement(const launch::Placement& placement, const launch::Together& together) {
  for (const std::vector<int>& set : together) {
    for (const int rank : set) {
      if (placement.at(rank) == placement.at(set.front())) continue;
      fail(
          "ranks {} and {} must share a host, as when they were saved; give the launcher the same ranks per host, or "
          "use `belay restart`",
          set.front(), rank);
    }
  }
}

int coordinate(Assignment assignment) {
  Site& site = assignment.site;
  const Options& options = assignment.job.options;
  if (site.hosts.empty()) site.hosts = launch::choose_hosts(options.hostfile, options.hosts);
  count_ranks(assignment.job, site.hosts);
  const launch::Together together = inseparable_ranks(assignment.holdings);
  if (site.placement.empty())
    site.placement = launch::place(site.hosts, assignment.job.ranks(), options.per_host, together);
  check_placement(site.placement, together);
  launch::check_crowding(site.hosts, site.placement);
  if (assignment.origin.from == kNoCheckpoint) assignment.groups = form_groups(options.recovery, site.placement);
  io::Loop loop;
  return Coordinator(loop, std::move(assignment)).run();
}

const store::Manifest& choose_manifest(const Holdings& holdings, std::optional<std::uint64_t> from) {
  const auto& all = holdings.checkpoints;
  if (all.empty()) fail("{} holds no checkpoint; start the job with `belay run`", holdings.folder);
  const auto chosen = std::find_if(all.rbegin(), all.rend(), [&](const store::Checkpoint& checkpoint) {
    return from ? checkpoint.id == *from : checkpoint.manifest.has_value();
  });
  if (from && chosen == all.rend())
    fail("{} holds no checkpoint {}; `belay status` lists them", holdings.folder, *from);
  if (chosen == all.rend() || !chosen->manifest) {
    const store::Checkpoint& damaged = from ? *chosen : all.back();
    fail("checkpoint {} is damaged: {}; `belay verify` shows which are whole", damaged.id, damaged.damage);
  }
  for (auto newer = all.rbegin(); !from && newer != chosen; ++newer) {
    report(fmt::format("checkpoint {} is damaged: {}; using the older checkpoint {}", newer->id, newer->damage,
                       chosen->id));
  }
  return *chosen->manifest;
}

bool lies_within(const std::string& path, const std::string& folder) {
  return path == folder || path.starts_with(folder + "/");
}

// A working directory that is gone has most likely moved together with the job's folder.
std::string find_directory(const std::string& was, const std::string& folder_was, const std::string& folder) {
  if (is_folder(was)) return was;
  const auto last_name = [](const std::string& path) { return path.substr(path.rfind('/')); };
  std::string from = folder_was, to = folder;
  while (from != "/" && !lies_within(was, from) && last_name(from) == last_name(to)) {
    from = parent_path(from);
    to = parent_path(to);
  }
  if (lies_within(was, from) && is_folder(to + was.substr(from.size()))) return to + was.substr(from.size());
  fail("the job's working directory {} is gone; say where it is now with --wdir", was);
}

void follow_moves(Assignment& assignment, const store::Manifest& manifest, const std::string& given) {
  Job& job = assignment.job;
  const std::string& folder = assignment.holdings.folder;
  if (!given.empty() && !is_folder(given)) fail("--wdir {} is not a folder", given);
  const std::string directory =
      given.empty() ? find_directory(job.directory, manifest.folder, folder) : absolute_path(given);
  if (manifest.folder != folder) assignment.moved.emplace_back(manifest.folder, folder);
  if (directory == job.directory) return;
  assignment.moved.emplace_back(job.directory, directory);
  const auto follow = [&](std::string& path) {
    if (lies_within(path, job.directory)) path = directory + path.substr(job.directory.size());
  };
  for (Program& program : job.programs) follow(program.directory);
  for (std::string& path : job.options.exclude) follow(path);
  follow(job.options.hostfile);
  job.directory = directory;
}

int continue_job(Holdings holdings, RestartRequest request, bool resumed) {
  const store::Manifest manifest = choose_manifest(holdings, request.from);
  const std::optional<store::Status> status = store::read_status(holdings.folder);
  holdings.run = manifest.run;
  Assignment assignment{.job = control::decode<Job>(manifest.job),
                        .site = std::move(request.site),
                        .holdings = std::move(holdings),
                        .named_folder = true,
                        .origin = {manifest.id, request.from.has_value(), request.force},
                        .resumed = resumed,
                        .groups = manifest.groups,
                        .epoch = std::max(manifest.epoch, status ? status->epoch : 0)};
  Job& job = assignment.job;
  if (request.ranks != 0 && request.ranks != job.ranks()) {
    fail("checkpoint {} has {} ranks, not {}; a job keeps its number of ranks, so leave out -n", manifest.id,
         job.ranks(), request.ranks);
  }
  follow_moves(assignment, manifest, request.directory);
  job.environment = launch::own_environment();
  const Recovery was = job.options.recovery;
  job.options.hold = Hold::kNone;
  job.options.pmix_tools = false;
  job.options.debugger.clear();
  if (request.amend) request.amend(job.options);
  const Recovery now = job.options.recovery;
  if (now != was && (now == Recovery::kRank || now == Recovery::kNode) && manifest.groups.empty()) {
    report("this job was started without message logging, so it goes on with --recovery job");
    job.options.recovery = Recovery::kJob;
  }
  return coordinate(std::move(assignment));
}

void refuse_other_program(const std::string& folder, const store::CommandLines& saved, const Job& job) {
  if (saved == command_lines(job)) return;
  fail("{} belongs to another command, `{}`; give the same program and arguments, or --overwrite in place of --resume",
       folder, store::describe(saved));
}

}  // namespace

int run(RunRequest request) {
  if (request.resume && request.overwrite) fail("--resume and --overwrite contradict each other; give one");
  if (request.folder.empty() && (request.resume || request.overwrite)) fail("--resume and --overwrite need --dir");
  Assignment assignment{.job = std::move(request.job), .named_folder = !request.folder.empty()};
  const Job& job = assignment.job;
  Holdings& holdings = assignment.holdings;
  if (assignment.named_folder) {
    const std::string folder = trusted_path(request.folder);
    store::make_job_folder(folder);
    holdings = take_folder(folder);
  } else {
    holdings.folder = invent_folder(job);
  }

  if (const auto status = request.resume ? store::read_status(holdings.folder) : std::nullopt;
      status && status->state == store::State::kFinished) {
    refuse_other_program(request.folder, status->programs, job);
    report(fmt::format("the job in {} has already finished, with status {}", request.folder, status->exit_status));
    return status->exit_status;
  }
  if (request.resume && !holdings.checkpoints.empty()) {
    for (const store::Checkpoint& saved : holdings.checkpoints) {
      if (saved.manifest)
        refuse_other_program(request.folder, command_lines(control::decode<Job>(saved.manifest->job)), job);
    }
    const Amend replace = [&](Options& options) { options = job.options; };
    return continue_job(
        std::move(holdings),
        {.ranks = job.ranks(), .amend = request.amend ? request.amend : replace, .site = std::move(request.site)},
        true);
  }
  if (!holdings.checkpoints.empty() && !request.overwrite) {
    fail("{} holds checkpoints; give --resume to go on from them, or --overwrite to start anew", request.folder);
  }
  for (const std::string& path : request.files_to_empty) Fd::open(path, O_WRONLY | O_CREAT | O_TRUNC, 0666);
  holdings.run = io::random_name(8);
  assignment.site = std::move(request.site);
  return coordinate(std::move(assignment));
}

int restart(RestartRequest request) {
  const std::string folder = trusted_path(request.folder);
  if (!is_folder(folder)) fail("there is no folder {}; give the one that the job's --dir named", request.folder);
  if (!store::is_job_folder(folder) && store::list_checkpoints(folder).empty()) {
    fail("{} holds no checkpoint; give the folder that the job's --dir named", request.folder);
  }
  Holdings holdings = take_folder(folder);
  const std::optional<store::Status> status = store::read_status(folder);
  if (!request.from && status && status->state == store::State::kFinished && status->exit_status == 0 &&
      !holdings.checkpoints.empty()) {
    report(fmt::format("the job in {} has already finished; `belay restart --from {}` runs its last part again",
                       request.folder, holdings.checkpoints.back().id));
    return 0;
  }
  return continue_job(std::move(holdings), std::move(request), false);
}

}  // namespace belay::runtime
