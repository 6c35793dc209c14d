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
      [&](const commands::Migrate& request) { migrate(request, respond); },
      [&](const commands::Query& query) {
        session_->root().ask(task::Query{query.topic, query.argument}, {}, [respond](Answer answer) {
          respond({.error = std::move(answer.error), .parts = std::move(answer.blobs)});
        });
      },
  };
  std::visit(cases, command);
}

void Coordinator::migrate(const control::command::Migrate& migrate, const Desk::Respond& respond) {
  if (move_) fail("the job is being moved already");
  Layout to{state_.options};
  if (migrate.mpi) to.options.mpi = *migrate.mpi;
  if (migrate.mpi || migrate.shm) to.options.shm = migrate.shm;
  if (migrate.hostfile.empty() && migrate.hosts.empty()) {
    return session_->supervisor().change_library(
        to.options.mpi, to.options.shm, [respond](const std::string& error, CheckpointId) { respond({.error = error}); });
  }
  to.options.hostfile = migrate.hostfile;
  to.options.hosts = migrate.hosts;
  to.options.per_host = 0;
  to.hosts = launch::choose_hosts(migrate.hostfile, migrate.hosts);
  move_ = {.to = std::move(to), .respond = respond};
  session_->supervisor().checkpoint(Supervisor::After::kMove, {}, [this](const std::string& error, CheckpointId id) {
    Move& move = move_.value();
    if (error.empty()) {
      move.to.placement = launch::place(move.to.hosts, std::ssize(state_.placement), 0, archive_.usable().at(id).together);
    } else {
      move.respond({.error = error});
      move_.reset();
    }
  });
}

}  // namespace belay::runtime
