#include "runtime/protocol/supervisor.h"

#include <algorithm>

#include "base/error.h"
#include "control/commands.h"

namespace belay::runtime {
namespace {

constexpr std::chrono::seconds kSignalGrace{2};
constexpr std::chrono::seconds kKillPatience{30};
constexpr std::chrono::seconds kLastReplayPatience{20};
// For the death that kept a backend from booting to be reported.
constexpr std::chrono::milliseconds kBootEchoPatience{300};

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
      stop_retry_(services),
      lives_(state.placement.size()),
      groups_(state.groups) {}

void Supervisor::start(task::Prepare prepare, Origin origin) {
  origin_ = origin;
  state_.anchored = origin.from != kNoCheckpoint;
  always_.ask(std::move(prepare), [this](Answer answer) {
    state_.daemon_pids = std::move(answer.pids);
    mirrors_ = std::move(answer.mirrors);
    state_.fences = std::move(answer.fences);
  });
  // An earlier launcher may have died before the checkpoint's images had all left the hosts' own disks.
  if (state_.anchored && !state_.options.local_folder.empty()) {
    errand_.ask(task::Publish{origin.from, true}, [this](const Answer&) { launch(); });
  } else {
    launch();
  }
}

void Supervisor::enter(Phase phase) {
  errand_.drop();
  gathering_.drop();
  deadline_.cancel();
  state_.phase = phase;
  all_finalizing_ = awaiting_cause_ = attached_ = false;
  checkpointer_.interrupt();
  if (checkpointer_.idle()) serving_ = false;
  services_.publish();
}

std::string Supervisor::needed_library(const std::string& mpi) const {
  return mpi == "auto" && !spans_hosts(state_.placement) ? "" : mpi;
}

void Supervisor::launch() {
  enter(Phase::kStarting);
  groups_.restart(origin_.from);
  const Sources sources = origin_.from == kNoCheckpoint ? Sources{} : Sources{{origin_.from, {}}};
  const auto refused = [this](const Answer& answer) {
    answer.damaged ? pass_over(answer.error) : end({Ending::Kind::kFailed, std::max(answer.status, 1)}, answer.error);
  };
  prepare_ranks(
      sources, [this, sources](std::uint64_t input_offset) { start_ranks(sources, input_offset); }, refused);
}

// All that comes before the ranks start. Nothing is changed until every host has passed its checks.
void Supervisor::prepare_ranks(const Sources& sources, const std::function<void(std::uint64_t)>& start,
                               const Root::Then& refused) {
  task::Check check{state_.placement, needed_library(state_.options.mpi), sources, origin_.force};
  const auto roll_back = [this, sources, start, refused](const Rewound& rewound) {
    if (!rewound.error.empty()) return refused({.error = rewound.error});
    errand_.ask(task::RollBack{state_.placement, sources, origin_.force},
                [this, start, refused, offset = rewound.input_offset](const Answer& answer) {
                  for (const std::string& line : answer.blobs) services_.say(line);
                  answer.error.empty() ? start(offset) : refused(answer);
                });
  };
  const auto on_checked = [this, sources, start, refused, roll_back](const Answer& answer) {
    if (!answer.error.empty()) return refused(answer);
    mpi_ = answer.library;
    crowded_ = answer.crowded;
    sources.empty() ? start(0) : roll_back(services_.rewind(sources));
  };
  try {
    if (!sources.empty()) check.folder = services_.begin_restore(sources.rbegin()->first);
  } catch (const Failure& failure) {
    return refused({.error = failure.what()});
  }
  errand_.ask(check, on_checked);
}

void Supervisor::start_ranks(const Sources& sources, std::uint64_t input_offset) {
  const Round life = errand_.ask(task::Start{state_.placement, sources, input_offset}, [this](const Answer& answer) {
    for (const auto& [rank, pid] : answer.pids) state_.ranks.at(rank).pid = pid;
    services_.publish();
  });
  lives_.assign(lives_.size(), life);
  ever_started_ = true;
  unrescued_.clear();
  rescued_.clear();
  unrepeatable_.clear();
  services_.started();
  if (sources.empty()) watch_for_init();
  attach({}, [this](const Answer& answer) { on_attached(answer); });
  await_end();
}

void Supervisor::attach(Ranks replaying, Root::Then then) {
  // Nothing is logged inside a group, so its messages must not be lost with a backend.
  const bool grouped = groups_.count() > 0 && groups_.count() < std::ssize(state_.placement);
  const bool shared_memory = state_.options.mpi == "auto" || state_.options.shm || grouped;
  errand_.ask(task::Attach{++state_.epoch, mpi_, shared_memory, crowded_, std::move(replaying)}, std::move(then));
  attached_ = true;
  awaiting_cause_ = false;
  gathering_.drop();
  if (!mpi_.empty() && spans_hosts(state_.placement)) gather({});
}

void Supervisor::gather(std::vector<std::string> blobs) {
  gathering_.ask(task::Gather{std::move(blobs)}, [this](Answer answer) { gather(std::move(answer.blobs)); });
}

void Supervisor::on_attached(const Answer& answer) {
  if (!answer.error.empty()) {
    return deadline_.set(kBootEchoPatience, [this, why = answer.error] { end({Ending::Kind::kFailed, 1}, why); });
  }
  origin_.only = origin_.force = false;
  if (groups_.count() > 0 && !state_.anchored) {
    const Reply reply = [this](const std::string& error, CheckpointId) {
      if (error.empty()) return;
      end({Ending::Kind::kFailed, 1}, fmt::format("local recovery needs a first checkpoint, which failed: {}", error));
    };
    requests_.push_front({.reply = reply});
  }
  run(answer);
  plan_checkpoints();
  serve();
}

void Supervisor::await_end() {
  errand_.ask(task::AwaitFinalize{}, [this](const Answer&) {
    all_finalizing_ = true;
    if (groups_.replaying()) {
      deadline_.set(kLastReplayPatience,
                    [this] { fall_back("all ranks have reached MPI_Finalize, and a replay has not ended"); });
    }
    serve();
  });
  errand_.ask(task::AwaitExit{}, [this](const Answer& answer) {
    ending_ = {Ending::Kind::kFinished, answer.status};
    enter(Phase::kEnding);
    conclude();
  });
}

void Supervisor::run(const Answer& attached) {
  state_.phase = Phase::kRunning;
  state_.library = attached.library;
  for (const auto& [rank, pid] : attached.pids) state_.ranks.at(rank).pid = pid;
  services_.publish();
  root_.tell(task::Resume{});
}

void Supervisor::hear(const News& news) {
  const Overloaded cases{
      [&](const notice::RankFailed& failure) { on_failure(failure); },
      [&](const notice::BackendLost& lost) { await_cause(lost.reason); },
      [&](const notice::Replay& replay) { on_replay(replay); },
      [&](const notice::LogPressure& pressure) { on_pressure(pressure); },
      [&](const notice::Joined& joined) { on_joined(joined); },
      [&](const notice::NeverJoined& never) { never_joined_ = never.rank; },
      [&](const notice::Fatal& fatal) {
        end({Ending::Kind::kFailed, 1}, fatal.message);
      },
      [](const auto&) {},
  };
  std::visit(cases, news);
  if (joined_ && never_joined_ && state_.phase == Phase::kStarting) {
    end({Ending::Kind::kFailed, 1},
        fmt::format("rank {} exited without calling MPI_Init, where the others wait for it", *never_joined_));
  }
}

void Supervisor::on_joined(const notice::Joined& joined) {
  if (!joined_) joined_ = joined;
  if (joined.fingerprint == joined_->fingerprint) return;
  end({Ending::Kind::kFailed, 1},
      fmt::format("ranks {} and {} have different builds of Belay in them; install the same one on every host",
                  joined_->rank, joined.rank));
}

void Supervisor::terminate(int signal, int status, const std::string& why) {
  if (state_.phase == Phase::kEnding) return ever_started_ ? kill_and_end() : void();
  if (signal != 0) root_.tell(task::Signal{signal});
  end({Ending::Kind::kFailed, status}, why, signal != 0 ? kSignalGrace : Duration::zero());
}

void Supervisor::end(Ending ending, const std::string& why, Duration grace) {
  if (state_.phase == Phase::kEnding) return;
  if (!why.empty()) services_.say(why);
  ending_ = ending;
  enter(Phase::kEnding);
  // Some daemons may never have connected, and none has anything to kill.
  if (!ever_started_) return conclude();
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
  for (Deadline* each : {&deadline_, &periodic_, &stop_time_, &stop_retry_}) each->cancel();
  // A commit that is under way decides how its request is answered.
  checkpointer_.when_idle([this] {
    for (Request& request : std::exchange(requests_, {})) request.reply(control::kJobHasEnded, kNoCheckpoint);
    services_.ended(ending_);
  });
}

}  // namespace belay::runtime
