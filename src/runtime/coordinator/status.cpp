// What the coordinator tells `belay status`.
#include <unistd.h>

#include "base/error.h"
#include "runtime/coordinator/coordinator.h"
#include "runtime/launch/net/network.h"

namespace belay::runtime {
namespace {

constexpr std::chrono::milliseconds kStatusRetry{250};

store::State state_of(const JobState& state) {
  switch (state.phase) {
    case Phase::kStarting: return store::State::kStarting;
    case Phase::kRecovering: return store::State::kRecovering;
    case Phase::kEnding: return store::State::kEnding;
    // With message logging, MPI_Init returns at the first checkpoint.
    default: return state.groups.empty() || state.anchored ? store::State::kRunning : store::State::kStarting;
  }
}

}  // namespace

store::CommandLines command_lines(const Job& job) {
  store::CommandLines lines;
  lines.reserve(job.programs.size());
  for (const Program& program : job.programs) lines.push_back(program.arguments);
  return lines;
}

void Coordinator::write_status(Durable durable) try {
  if (archive_.exists()) store::write_status(archive_.locate(), status(), durable);
} catch (const Failure& failure) {
  // A full disk is no reason to end the job, but nobody may go on reading what is no longer so.
  remove_tree(store::status_path(archive_.folder()));
  status_retry_.once(kStatusRetry, [this] { write_status(Durable::kNo); });
  if (durable == Durable::kYes) say(fmt::format("cannot record that the job has finished: {}", failure.what()));
}

store::Status Coordinator::status() const {
  store::Status status{.state = final_state_.value_or(state_of(state_)),
                       .exit_status = ending_ ? ending_->status : 0,
                       .run = archive_.run(),
                       .programs = command_lines(assignment_.job),
                       .directory = assignment_.job.directory,
                       .folder = archive_.folder(),
                       .launcher_host = launch::this_host(),
                       .launcher_pid = getpid(),
                       .socket = desk_.socket(),
                       .library = state_.library,
                       .epoch = state_.epoch,
                       .recoveries = state_.recoveries,
                       .last_recovery = state_.last_recovery,
                       .logging = !state_.groups.empty()};
  for (int host = 0; host < std::ssize(state_.hosts); ++host) {
    const bool in_tree = session_ && session_->root().tree().contains(host);
    status.hosts.push_back({state_.hosts[host].name,
                            state_.daemon_pids.contains(host) ? state_.daemon_pids.at(host) : 0,
                            in_tree ? session_->root().tree().node(host).parent : launch::kCoordinator});
  }
  for (const int host : state_.lost_hosts) status.hosts[host].lost = true;
  for (int rank = 0; rank < std::ssize(state_.placement); ++rank) {
    const JobState::Rank& entry = state_.ranks[rank];
    status.ranks.push_back({state_.placement[rank], entry.pid, entry.restarts, entry.last_recovery});
  }
  return status;
}

}  // namespace belay::runtime
