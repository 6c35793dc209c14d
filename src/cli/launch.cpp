// belay launch: stands in for one rank under a site's own srun, mpiexec or mpirun. See launch/rendezvous.h.
#include <map>

#include "base/error.h"
#include "base/path.h"
#include "cli/command.h"
#include "runtime/launch/rendezvous.h"

namespace belay::cli {
namespace {

// The job is laid out as the launcher laid out these processes. Returns the first rank of each host.
std::vector<int> adopt_layout(runtime::RunRequest& request, const std::vector<launch::Seat>& seats) {
  std::vector<runtime::Program>& programs = request.job.programs;
  runtime::Site& site = request.site;
  std::vector<int> first_ranks;
  std::map<std::string, int> numbers;
  for (const launch::Seat& seat : seats) {
    const std::string directory = seat.directory == request.job.directory ? "" : seat.directory;
    if (programs.empty() || programs.back().arguments != seat.arguments || programs.back().directory != directory) {
      programs.push_back({.arguments = seat.arguments, .directory = directory});
    }
    ++programs.back().ranks;

    const auto [number, fresh] = numbers.try_emplace(seat.host, site.hosts.size());
    if (fresh) {
      site.hosts.push_back({.name = seat.host, .slots = 0});
      first_ranks.push_back(seat.rank);
    }
    ++site.hosts[number->second].slots;
    site.placement.push_back(number->second);
    site.ranks.push_back({seat.environment, seat.cpus});
  }
  return first_ranks;
}

int lead_launch(runtime::RunRequest request, const launch::Meeting& meeting) {
  launch::Gathering gathering(meeting);
  const std::vector<int> first_ranks = adopt_layout(request, gathering.seats());
  request.site.start_elsewhere = [&](int daemon, const std::string& ticket) {
    gathering.start_daemon(first_ranks.at(daemon), ticket);
  };
  int status = 1;
  try {
    status = runtime::run(std::move(request));
  } catch (const Failure& failure) {
    report(failure.what());  // before the others exit, which may make the launcher kill us
  }
  gathering.dismiss(status);
  return status;
}

int launch_rank(runtime::RunRequest request, const std::vector<std::string>& arguments) {
  if (arguments.empty()) fail("name the program, as in `srun belay launch ./solver`");
  const runtime::Options& options = request.job.options;
  if (!options.hostfile.empty() || !options.hosts.empty()) {
    fail("`belay launch` runs where its launcher puts it; give the hosts to the launcher, or use `belay run`");
  }
  const std::optional<ForeignLaunch> launcher = foreign_launch();
  if (!launcher) {
    request.job.programs.push_back({.arguments = arguments, .ranks = 1});
    return runtime::run(std::move(request));
  }
  const launch::Meeting meeting{*launcher, absolute_path(request.folder.empty() ? "." : request.folder), arguments,
                                options.method.timeout_ms};
  return launcher->rank == 0 ? lead_launch(std::move(request), meeting) : launch::attend(meeting);
}

}  // namespace

Action define_launch(Command& command) {
  auto request = std::make_shared<runtime::RunRequest>();
  auto arguments = std::make_shared<std::vector<std::string>>();
  add_run_options(command, *request);
  command.rest("PROGRAM", "the program and its arguments", *arguments);
  return [request, arguments] { return launch_rank(std::move(*request), *arguments); };
}

}  // namespace belay::cli
