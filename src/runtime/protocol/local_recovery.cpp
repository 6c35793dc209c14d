// The part of the supervisor that brings back the lost groups alone.
//
//   the lost       kill > fetch the events of lost hosts > check > roll back files > start --+
//                                                                                            +--> attach all > resume
//   survivors      quiesce > (the lost are dead) detach -------------------------------------+
//
// A further failure adds its groups to the lost and begins again. Whatever cannot be done this way is done by taking
// the whole job back to its anchor.
#include <algorithm>

#include "base/error.h"
#include "control/rank_messages.h"
#include "runtime/protocol/supervisor.h"

namespace belay::runtime {
namespace {

constexpr std::chrono::seconds kSurvivorPatience{60};

// Returns an action that calls `then` the second time that it is called.
Services::Action after_both(Services::Action then) {
  return [waiting = std::make_shared<int>(2), then = std::move(then)] {
    if (--*waiting == 0) then();
  };
}

std::string name_ranks(const Ranks& ranks) {
  constexpr std::size_t kMostNamed = 8;
  if (ranks.size() > kMostNamed) return fmt::format("{} ranks go", ranks.size());
  std::string list;
  for (const int rank : ranks) list += fmt::format("{}{}", list.empty() ? "" : ", ", rank);
  return ranks.size() == 1 ? fmt::format("rank {} goes", list) : fmt::format("ranks {} go", list);
}

}  // namespace

bool Supervisor::recovers_locally() const {
  const bool asked = state_.options.recovery == Recovery::kRank || state_.options.recovery == Recovery::kNode;
  const bool running = state_.phase == Phase::kRunning || (state_.phase == Phase::kRecovering && groups_.any_down());
  return asked && running && groups_.count() > 0 && state_.anchored && preempted_.empty();
}

void Supervisor::recover_groups(const Ranks& lost, const std::string& why) {
  if (!unrepeatable_.empty()) return recover_job(why + ", and " + unrepeatable_, 1);
  for (const int rank : lost) groups_.lose(rank);
  const Ranks down = groups_.down();
  const Ranks survivors = groups_.survivors();
  for (const int rank : down) {
    if (std::exchange(lives_[rank], 0) != 0) count_restart(rank, why);
  }
  count_recovery(why);
  services_.say(fmt::format("{}; {} back alone", why, name_ranks(down)));
  enter(Phase::kRecovering);

  const Services::Action ready = after_both([this] { reattach_groups(); });
  const Services::Action released = after_both([this, survivors, ready] {
    if (survivors.empty()) return ready();
    errand_.ask(task::Detach{}, survivors, [this, ready](const Answer&) {
      deadline_.cancel();
      ready();
    });
  });
  if (survivors.empty()) {
    released();
  } else {
    deadline_.set(kSurvivorPatience, [this] { fall_back("a surviving rank does not let go of its transport"); });
    errand_.ask(task::Quiesce{.recovering = true}, survivors,
                [this, released](const Answer& quiet) { quiet.error.empty() ? released() : fall_back(quiet.error); });
  }
  errand_.ask(task::Kill{}, down, [this, released, ready](const Answer&) {
    released();
    checkpointer_.when_idle(errand_.guard([this, ready] { rescue_events(ready); }));
  });
}

void Supervisor::rescue_events(const Services::Action& then) {
  if (unrescued_.empty()) return restore_groups(then);
  std::vector<int> daemons;
  for (const auto& entry : unrescued_) daemons.push_back(entry.first);
  errand_.ask(task::FetchEvents{daemons}, [this, daemons, then](Answer answer) {
    answer.events.merge(root_.ledger().logs_of(daemons));
    for (const auto& [daemon, ranks] : std::exchange(unrescued_, {})) {
      for (const int rank : ranks) {
        if (answer.events.contains(rank)) rescued_[rank] = answer.events[rank];
        if (rescued_.contains(rank)) continue;
        return fall_back(fmt::format("rank {} cannot be replayed: its events were lost with {} and its logger", rank,
                                     state_.hosts.at(daemon).name));
      }
    }
    restore_groups(then);
  });
}

void Supervisor::restore_groups(const Services::Action& then) {
  const Sources sources = groups_.sources();
  const auto start = [this, sources, then](std::uint64_t input_offset) {
    const Ranks down = groups_.down();
    const Round life = errand_.ask(task::Start{state_.placement, sources, input_offset, std::exchange(rescued_, {})},
                                   down, [then](const Answer&) { then(); });
    for (const int rank : down) lives_[rank] = life;
  };
  prepare_ranks(sources, start, [this](const Answer& answer) {
    fall_back(fmt::format("the lost ranks cannot go back alone: {}", answer.error));
  });
}

void Supervisor::reattach_groups() {
  const Ranks down = groups_.down();
  groups_.begin_replay();
  for (const int rank : down) services_.hold_output(rank, true);
  attach(down, [this](const Answer& attached) {
    if (!attached.error.empty()) return await_cause(attached.error);
    groups_.restored();
    await_end();
    run(attached);
    services_.started();
    plan_checkpoints();
    serve();
  });
}

void Supervisor::on_replay(const notice::Replay& replay) {
  using control::Replay;
  if (replay.life != lives_.at(replay.rank) || state_.phase == Phase::kEnding) return;
  const std::string why = fmt::format("rank {} cannot be replayed: {}", replay.rank, replay.reason);
  switch (replay.state) {
    case Replay::kDone:
      groups_.replayed(replay.rank);
      services_.hold_output(replay.rank, false);
      break;
    case Replay::kStalled:
    case Replay::kMoving: groups_.stall(replay.rank, replay.state == Replay::kStalled); break;
    case Replay::kUnrepeatable:
      if (unrepeatable_.empty()) unrepeatable_ = why;
      if (groups_.any_down() || groups_.replaying()) fall_back(why);
      return;
    default: return fall_back(why);
  }
  if (replay.state == Replay::kStalled) stalled_ = why;
  groups_.all_stalled() ? fall_back(stalled_) : serve();
}

void Supervisor::on_pressure(const notice::LogPressure& pressure) {
  const auto relieve = [this, rank = pressure.rank] { root_.tell(task::RelieveLog{}, {rank}); };
  // No checkpoint is taken during a replay, which may itself be waiting for this sender.
  if (groups_.count() == 0 || groups_.any_down() || groups_.replaying()) return relieve();
  // Where all groups are saved together, their images need not hold each other's messages.
  Ranks ranks;
  if (unrepeatable_.empty()) ranks = pressure.mutual ? groups_.survivors() : groups_.mates_of(pressure.receiver);
  const Reply reply = [relieve](const std::string& error, CheckpointId) {
    if (!error.empty()) relieve();
  };
  // One checkpoint serves all the senders that wait for it.
  const auto waiting =
      std::find_if(requests_.begin() + (serving_ && !checkpointer_.uncommitted() ? 1 : 0), requests_.end(),
                   [&](const Request& each) { return each.for_log && includes(each.ranks, pressure.receiver); });
  if (waiting == requests_.end()) return enqueue({.ranks = ranks, .for_log = true, .reply = reply}, {});
  waiting->reply = [first = std::move(waiting->reply), reply](const std::string& error, CheckpointId id) {
    first(error, id);
    reply(error, id);
  };
}

}  // namespace belay::runtime
