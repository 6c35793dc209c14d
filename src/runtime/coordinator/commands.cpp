// What the coordinator does for `belay checkpoint`, `stop`, `migrate` and the like.
#include <csignal>

#include "base/error.h"
#include "runtime/coordinator/coordinator.h"

namespace belay::runtime {

void Coordinator::serve(const control::Command& command, const Desk::Respond& respond) {
  namespace commands = control::command;
  const Overloaded cases{
      [&](const commands::Describe&) { respond({.parts = {store::encode_status(status())}}); },
      [&](const commands::Checkpoint& checkpoint) {
        const auto after = checkpoint.stop ? Supervisor::After::kStop : Supervisor::After::kGoOn;
        session_->supervisor().checkpoint(after, std::chrono::milliseconds(checkpoint.timeout_ms),
                                          [this, respond](const std::string& error, CheckpointId id) {
                                            respond({error, id, archive_.folder()});
                                          });
      },
      [&](const commands::Stop&) {
        interrupted_ = true;
        waiting_for_end_.push_back(respond);
        session_->supervisor().terminate(0, 128 + SIGTERM, "the job was ended by `belay stop`");
      },
      [&](const commands::Strike& request) { respond(strike(request)); },
      [&](const commands::Migrate& request) { migrate(request, respond); },
      [&](const commands::Query& query) {
        if (const auto reply = debugging_.serve(query)) return respond(*reply);
        session_->root().ask(task::Query{query.topic, query.argument}, {}, [respond](Answer answer) {
          respond({.error = std::move(answer.error), .parts = std::move(answer.blobs)});
        });
      },
  };
  std::visit(cases, command);
}

control::Reply Coordinator::strike(const control::command::Strike& strike) {
  if (state_.phase == Phase::kFinishing || state_.phase == Phase::kEnding) return {.error = control::kJobHasEnded};
  if (state_.phase != Phase::kRunning || (!state_.anchored && !state_.groups.empty())) return {};
  if (state_.options.recovery == Recovery::kOff) fail("the job has --recovery off, so it would not survive");
  if (!state_.anchored && state_.options.every_ms != 0) return {};
  if (!state_.anchored) fail("the job has no checkpoint yet, so it would not survive; run `belay checkpoint` first");
  // A rank that is dying from the last strike would not count.
  if (struck_at_ == state_.recoveries) return {};
  const int rank = static_cast<int>(strike.choice % state_.ranks.size());
  const int daemon = state_.placement[rank];
  if (strike.host && state_.hosts.size() - state_.lost_hosts.size() < 2) fail("the job has only one host left");
  struck_at_ = state_.recoveries;
  strike.host ? session_->root().tell(task::Perish{daemon}) : session_->root().tell(task::Signal{SIGKILL}, {rank});
  return {.parts = {strike.host ? "host " + state_.hosts[daemon].name : fmt::format("rank {}", rank)}};
}

void Coordinator::migrate(const control::command::Migrate& migrate, const Desk::Respond& respond) {
  if (move_) fail("the job is being moved already");
  Layout to{state_.options};
  if (migrate.mpi) to.options.mpi = *migrate.mpi;
  if (migrate.mpi || migrate.shm) to.options.shm = migrate.shm;
  if (migrate.hostfile.empty() && migrate.hosts.empty()) {
    return session_->supervisor().change_library(
        to.options.mpi, to.options.shm,
        [respond](const std::string& error, CheckpointId) { respond({.error = error}); });
  }
  to.options.hostfile = migrate.hostfile;
  to.options.hosts = migrate.hosts;
  to.options.per_host = 0;
  to.hosts = launch::choose_hosts(migrate.hostfile, migrate.hosts);
  move_ = {.to = std::move(to), .respond = respond};
  session_->supervisor().checkpoint(Supervisor::After::kMove, {}, [this](const std::string& error, CheckpointId id) {
    Move& move = move_.value();
    if (error.empty()) {
      move.to.placement =
          launch::place(move.to.hosts, std::ssize(state_.placement), 0, sharing_hosts(archive_.manifest(id)));
    } else {
      move.respond({.error = error});
      move_.reset();
    }
  });
}

}  // namespace belay::runtime
