// The part of the supervisor that decides what a failure leads to, and that takes the whole job back to a checkpoint.
#include <algorithm>

#include "base/error.h"
#include "runtime/protocol/supervisor.h"

namespace belay::runtime {
namespace {

// When one rank gives up, the others are often about to print why.
constexpr std::chrono::milliseconds kLastWords{300};
// For the death that made a backend fail to be reported.
constexpr std::chrono::seconds kEchoPatience{2};
constexpr int kMostCrashes = 3;

}  // namespace

void Supervisor::on_failure(const notice::RankFailed& failure) {
  if (failure.life != lives_.at(failure.rank) || state_.phase == Phase::kEnding) return;
  const bool replaying = groups_.any_down() || groups_.replaying();
  switch (failure.fate) {
    case notice::Fate::kKilled: return recover({failure.rank}, failure.reason, failure.status);
    case notice::Fate::kCrashed:
      crashed_rank_ = failure.rank;
      if (may_crash(failure.reason, failure.status)) recover({failure.rank}, failure.reason, failure.status);
      return;
    case notice::Fate::kDamaged: return replaying ? fall_back(failure.reason) : pass_over(failure.reason);
    case notice::Fate::kGaveUp: {
      // A rank that fails while it is restored or replayed did not do so the first time.
      if (groups_.returning(failure.rank)) return fall_back(failure.reason + " while it was replayed");
      const bool own_will = joined_ && state_.phase != Phase::kStarting;
      return end({own_will ? Ending::Kind::kFinished : Ending::Kind::kFailed, failure.status}, failure.reason,
                 kLastWords);
    }
  }
}

// For a failure that is most often the echo of a death. If none is reported, it counts as a crash.
void Supervisor::await_cause(const std::string& symptom) {
  if (!attached_ || std::exchange(awaiting_cause_, true)) return;
  // The host whose silence it echoes may take this long to be called lost.
  const Duration detection =
      std::chrono::milliseconds(state_.hosts.size() > 1 ? 3 * state_.options.host_timeout_ms / 2 : 0);
  deadline_.set(kEchoPatience + detection, [this, symptom] {
    if (may_crash(symptom, 1)) recover_job(symptom, 1);
  });
}

bool Supervisor::may_crash(const std::string& why, int status) {
  if (++crashes_ < kMostCrashes) return true;
  end({Ending::Kind::kFailed, status},
      fmt::format("{}; that is crash {} since the same checkpoint, so the job ends", why, kMostCrashes));
  return false;
}

void Supervisor::host_lost(int daemon, const std::string& cause) {
  const std::string why = fmt::format("host {} is lost: {}", state_.hosts.at(daemon).name, cause);
  const Ranks ranks = ranks_of(daemon, state_.placement);
  const bool ending = state_.phase == Phase::kEnding;
  state_.lost_hosts.push_back(daemon);
  state_.daemon_pids.erase(daemon);
  if (state_.lost_hosts.size() == state_.hosts.size()) {
    if (!ending) services_.say(why);
    if (!ending) ending_ = {Ending::Kind::kHostless, 1};
    enter(Phase::kEnding);
    checkpointer_.lose_hosts();
    return conclude();
  }
  if (ending || ranks.empty()) {
    if (!ending) services_.say(why + "; it had no ranks");
    // It may have been another host's partner.
    if (!state_.options.local_folder.empty()) checkpointer_.interrupt();
    return services_.publish();
  }
  if (!ever_started_ && origin_.from == kNoCheckpoint) return end({Ending::Kind::kFailed, 1}, why);
  unrescued_[daemon] = ranks;
  state_.placement = launch::replace_hosts(state_.hosts, state_.placement, state_.lost_hosts);
  recover(ranks, why, 1);
}

void Supervisor::recover(const Ranks& lost, const std::string& why, int status) {
  recovers_locally() ? recover_groups(lost, why) : recover_job(why, status);
}

void Supervisor::recover_job(const std::string& why, int status) {
  if (state_.options.recovery == Recovery::kOff) return end({Ending::Kind::kFailed, status}, why);
  if (!trouble_.told) services_.say(trouble_.why);
  trouble_ = {why, status, false};
  clear_ranks([this](CheckpointId newest) {
    trouble_.told = true;
    if (newest == kNoCheckpoint) return end({Ending::Kind::kFailed, trouble_.status}, trouble_.why);
    if (preempted_.empty()) {
      services_.say(fmt::format("{}; the whole job goes back to checkpoint {}", trouble_.why, newest));
      count_recovery(trouble_.why);
      for (int rank = 0; rank < std::ssize(state_.ranks); ++rank) count_restart(rank, trouble_.why);
    }
    restart_from(newest);
  });
}

void Supervisor::pass_over(const std::string& why) {
  const std::string damaged = fmt::format("checkpoint {} is damaged: {}", origin_.from, why);
  if (origin_.only)
    return end({Ending::Kind::kFailed, 1}, damaged + "; `belay verify` shows which checkpoints are whole");
  services_.reject(origin_.from);
  clear_ranks([this, damaged](CheckpointId newest) {
    if (newest == kNoCheckpoint)
      return end({Ending::Kind::kFailed, 1}, damaged + "; there is no older one to restart from");
    services_.say(fmt::format("{}; using the older checkpoint {}", damaged, newest));
    restart_from(newest);
  });
}

void Supervisor::clear_ranks(const std::function<void(CheckpointId)>& then) {
  lives_.assign(lives_.size(), 0);
  groups_.restart(kNoCheckpoint);
  enter(Phase::kRecovering);
  errand_.ask(task::Kill{}, [this, then](const Answer&) {
    checkpointer_.when_idle(errand_.guard([this, then] { then(services_.newest_checkpoint()); }));
  });
}

void Supervisor::restart_from(CheckpointId id) {
  origin_.from = id;
  state_.anchored = true;
  if (preempted_.empty()) return launch();
  end({Ending::Kind::kStopped, kStoppedStatus}, fmt::format("{}: stopped at checkpoint {}", preempted_, id));
}

void Supervisor::count_recovery(const std::string& why) {
  ++state_.recoveries;
  state_.last_recovery = why;
}

void Supervisor::count_restart(int rank, const std::string& why) {
  JobState::Rank& entry = state_.ranks.at(rank);
  entry = {.pid = 0, .restarts = entry.restarts + 1, .last_recovery = why};
}

}  // namespace belay::runtime
