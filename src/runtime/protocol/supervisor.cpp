#include "runtime/protocol/supervisor.h"

#include <algorithm>

#include "base/error.h"

namespace belay::runtime {
namespace {

using std::chrono::milliseconds;
using Kind = Ending::Kind;

// When one rank gives up, the others are often about to print why.
constexpr milliseconds kLastWords{300};
constexpr milliseconds kSignalGrace{2000};
// For the death that made a backend fail to be reported.
constexpr milliseconds kEchoPatience{1000};
constexpr milliseconds kKillPatience{30'000};
constexpr int kMostCrashes = 3;

bool spans_hosts(const launch::Placement& placement) {
  return std::adjacent_find(placement.begin(), placement.end(), std::not_equal_to()) != placement.end();
}

}  // namespace

Supervisor::Supervisor(JobState& state, Root& root, Services& services)
    : state_(state),
      root_(root),
      services_(services),
      errand_(root),
      gathering_(root),
      always_(root),
      checkpointer_(root, services),
      deadline_(services),
      periodic_(services),
      stop_time_(services),
      stop_retry_(services) {}

void Supervisor::start(task::Prepare prepare, CheckpointId from, bool only_from) {
  from_ = from;
  only_from_ = only_from;
  always_.ask(std::move(prepare), [this](Answer answer) { state_.daemon_pids = std::move(answer.pids); });
  launch();
}

void Supervisor::enter(Phase phase) {
  errand_.drop();
  gathering_.drop();
  deadline_.cancel();
  periodic_.cancel();
  state_.phase = phase;
  all_finalizing_ = backend_lost_ = false;
  checkpointer_.interrupt();
  if (checkpointer_.idle()) serving_ = false;
  services_.publish();
}

std::string Supervisor::needed_library(const std::string& mpi) const {
  return mpi == "auto" && !spans_hosts(state_.placement) ? "" : mpi;
}

void Supervisor::launch() {
  enter(Phase::kStarting);
  errand_.ask(task::Check{state_.placement, needed_library(state_.options.mpi), from_},
              [this](const Answer& answer) { on_checked(answer); });
}

void Supervisor::on_checked(const Answer& answer) {
  if (answer.damaged) return pass_over(answer.error);
  if (!answer.error.empty()) return end({Kind::kFailed, std::max(answer.status, 1)}, answer.error);
  mpi_ = answer.library;
  crowded_ = answer.crowded;
  if (from_ == kNoCheckpoint) return start_ranks(0);
  services_.rewind(from_, errand_.guard([this](const Rewound& rewound) {
    if (!rewound.error.empty()) return end({Kind::kFailed, 1}, rewound.error);
    start_ranks(rewound.input_offset);
  }));
}

void Supervisor::start_ranks(std::uint64_t input_offset) {
  life_ = errand_.ask(task::Start{state_.placement, from_, input_offset}, [this](Answer answer) {
    state_.rank_pids = std::move(answer.pids);
    services_.publish();
  });
  services_.started();
  attach([this](const Answer& answer) { on_attached(answer); });
  errand_.ask(task::AwaitFinalize{}, [this](const Answer&) {
    all_finalizing_ = true;
    serve();
  });
  errand_.ask(task::AwaitExit{}, [this](const Answer& answer) {
    if (backend_lost_) return;
    ending_ = {Kind::kFinished, answer.status};
    enter(Phase::kEnding);
    conclude();
  });
}

void Supervisor::attach(Root::Then then) {
  const bool shared_memory = state_.options.mpi == "auto" || state_.options.shm;
  errand_.ask(task::Attach{++state_.epoch, mpi_, shared_memory, crowded_}, std::move(then));
  gathering_.drop();
  if (!mpi_.empty() && spans_hosts(state_.placement)) gather({});
}

void Supervisor::gather(std::vector<std::string> blobs) {
  gathering_.ask(task::Gather{std::move(blobs)}, [this](Answer answer) { gather(std::move(answer.blobs)); });
}

void Supervisor::on_attached(const Answer& answer) {
  if (!answer.error.empty()) {
    // A backend may refuse to boot because a peer has just died, which is then the better explanation.
    return deadline_.set(kLastWords, [this, why = answer.error] { end({Kind::kFailed, 1}, why); });
  }
  only_from_ = false;
  run(answer);
  plan_checkpoints();
  serve();
}

void Supervisor::run(const Answer& attached) {
  state_.phase = Phase::kRunning;
  state_.library = attached.library;
  state_.rank_pids = attached.pids;
  services_.publish();
  root_.tell(task::Resume{});
}

void Supervisor::hear(const News& news) {
  const Overloaded cases{
      [&](const notice::RankFailed& failure) { on_failure(failure); },
      [&](const notice::Joined&) { joined_ = true; },
      [&](const notice::NeverJoined& never) { never_joined_ = never.rank; },
      [&](const notice::WorldFailed& world) { on_failure({0, notice::Fate::kBackendLost, 1, world.reason, life_}); },
      [&](const notice::Fatal& fatal) { end({Kind::kFailed, 1}, fatal.message); },
      [](const auto&) {},
  };
  std::visit(cases, news);
  if (joined_ && never_joined_ && state_.phase == Phase::kStarting) {
    end({Kind::kFailed, 1}, fmt::format("rank {} exited without calling MPI_Init, where the others wait for it",
                                        *never_joined_));
  }
}

void Supervisor::on_failure(const notice::RankFailed& failure) {
  if (failure.life != life_ || state_.phase == Phase::kEnding || state_.phase == Phase::kRecovering) return;
  switch (failure.fate) {
    case notice::Fate::kKilled: return recover(failure.reason, failure.status, false);
    case notice::Fate::kCrashed: return recover(failure.reason, failure.status, true);
    case notice::Fate::kDamaged: return pass_over(failure.reason);
    case notice::Fate::kGaveUp: {
      const bool restoring = state_.phase == Phase::kStarting && from_ != kNoCheckpoint;
      const bool own_will = joined_ && !restoring && state_.phase != Phase::kStarting;
      return end({own_will ? Kind::kFinished : Kind::kFailed, failure.status}, failure.reason, kLastWords);
    }
    case notice::Fate::kBackendLost:
      if (std::exchange(backend_lost_, true)) return;
      return deadline_.set(kEchoPatience, [this, failure] { recover(failure.reason, failure.status, true); });
  }
}

void Supervisor::host_lost(int daemon, const std::string& cause) {
  const std::string why = fmt::format("host {} is lost: {}", state_.hosts.at(daemon).name, cause);
  const bool had_ranks = std::count(state_.placement.begin(), state_.placement.end(), daemon) != 0;
  state_.lost_hosts.push_back(daemon);
  state_.daemon_pids.erase(daemon);
  if (state_.lost_hosts.size() == state_.hosts.size()) {
    if (state_.phase != Phase::kEnding) {
      services_.say(why);
      ending_ = {Kind::kHostless, 1};
    }
    enter(Phase::kEnding);
    return conclude();
  }
  if (had_ranks && state_.phase != Phase::kEnding) {
    state_.placement = launch::replace_hosts(state_.hosts, state_.placement, state_.lost_hosts);
    return life_ == 0 && from_ == kNoCheckpoint ? end({Kind::kFailed, 1}, why) : recover(why, 1, false);
  }
  if (state_.phase != Phase::kEnding) services_.say(why + "; it had no ranks");
  services_.publish();
}

void Supervisor::recover(const std::string& why, int status, bool crash) {
  if (state_.options.recovery == Recovery::kOff) return end({Kind::kFailed, status}, why);
  if (crash && ++crashes_ == kMostCrashes) {
    return end({Kind::kFailed, status},
               fmt::format("{}; that is crash {} since the same checkpoint, so the job ends", why, kMostCrashes));
  }
  if (!trouble_.told) services_.say(trouble_.why);
  trouble_ = {why, status, false};
  enter(Phase::kRecovering);
  errand_.ask(task::Kill{}, [this](const Answer&) {
    services_.choose_checkpoint(errand_.guard([this](CheckpointId id) {
      trouble_.told = true;
      if (id == kNoCheckpoint) return end({Kind::kFailed, trouble_.status}, trouble_.why);
      if (!only_from_) from_ = id;
      if (preempted_.empty()) {
        services_.say(fmt::format("{}; the job goes back to checkpoint {}", trouble_.why, from_));
        state_.last_recovery = trouble_.why;
        ++state_.recoveries;
        for (int& restarts : state_.restarts) ++restarts;
      }
      restart_from(from_);
    }));
  });
}

void Supervisor::pass_over(const std::string& why) {
  const std::string damaged = fmt::format("checkpoint {} is damaged: {}", from_, why);
  if (only_from_) return end({Kind::kFailed, 1}, damaged + "; `belay verify` shows which checkpoints are whole");
  services_.reject(from_);
  enter(Phase::kRecovering);
  errand_.ask(task::Kill{}, [this, damaged](const Answer&) {
    services_.choose_checkpoint(errand_.guard([this, damaged](CheckpointId id) {
      if (id == kNoCheckpoint) return end({Kind::kFailed, 1}, damaged + "; there is no older one to restart from");
      services_.say(fmt::format("{}; using the older checkpoint {}", damaged, id));
      restart_from(id);
    }));
  });
}

void Supervisor::restart_from(CheckpointId id) {
  from_ = id;
  if (preempted_.empty()) return launch();
  end({Kind::kStopped, kStoppedStatus}, fmt::format("{}: stopped at checkpoint {}", preempted_, id));
}

void Supervisor::terminate(int signal, int status, const std::string& why) {
  if (state_.phase == Phase::kEnding) return kill_and_end();
  if (signal != 0) root_.tell(task::Signal{signal});
  end({Kind::kFailed, status}, why, signal != 0 ? kSignalGrace : Duration::zero());
}

void Supervisor::end(Ending ending, const std::string& why, Duration grace) {
  if (state_.phase == Phase::kEnding) return;
  if (!why.empty()) services_.say(why);
  ending_ = ending;
  enter(Phase::kEnding);
  // Some daemons may never have connected, and none has anything to kill.
  if (life_ == 0) return conclude();
  if (grace == Duration::zero()) return kill_and_end();
  errand_.ask(task::AwaitExit{}, [this](const Answer&) { conclude(); });
  deadline_.set(grace, [this] { kill_and_end(); });
}

void Supervisor::kill_and_end() {
  errand_.drop();
  errand_.ask(task::Kill{}, [this](const Answer&) { conclude(); });
  deadline_.set(kKillPatience, [this] {
    services_.say("some ranks outlive SIGKILL; they are probably waiting for a file system");
    conclude();
  });
}

void Supervisor::conclude() {
  errand_.drop();
  stop_time_.cancel();
  stop_retry_.cancel();
  // A commit that is under way decides how its request is answered.
  if (!checkpointer_.idle()) return deadline_.set(milliseconds(1), [this] { conclude(); });
  deadline_.cancel();
  for (Request& request : std::exchange(requests_, {})) request.reply("the job has ended", kNoCheckpoint);
  services_.ended(ending_);
}

}  // namespace belay::runtime
