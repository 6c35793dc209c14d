// The part of the supervisor that serves a running job: checkpoints, stops and changes of library. Requests wait in
// line. One that a failure interrupts keeps its place, and is served after the recovery.
#include <algorithm>
#include <csignal>

#include "base/error.h"
#include "runtime/protocol/schedule.h"
#include "runtime/protocol/supervisor.h"

namespace belay::runtime {
namespace {

using std::chrono::seconds;

// For the ranks of a job that has just started to reach MPI_Init.
constexpr seconds kInitPatience{5};
constexpr seconds kLongestUnsavedStart{60};
constexpr seconds kSwitchPatience{120};
constexpr seconds kLongestRetry{60};
constexpr const char* kNotInitialised = "not every rank has reached MPI_Init, and only an MPI program can be saved";

}  // namespace

void Supervisor::checkpoint(After after, Duration timeout, Reply reply) {
  enqueue({.after = after, .reply = std::move(reply)}, timeout);
}

void Supervisor::change_library(std::string mpi, bool shm, Reply reply) {
  enqueue({.library = std::pair(std::move(mpi), shm), .reply = std::move(reply)}, {});
}

void Supervisor::enqueue(Request request, Duration timeout) {
  if (state_.phase == Phase::kEnding) return request.reply("the job is ending", kNoCheckpoint);
  if (state_.phase == Phase::kFinishing) return request.reply("the job is past MPI_Finalize", kNoCheckpoint);
  const std::uint64_t number = request.number = ++last_request_;
  const auto before_init = [this] { return state_.phase == Phase::kStarting && !state_.anchored; };
  request.deadline = std::make_unique<Deadline>(services_);
  if (timeout != Duration::zero()) {
    request.deadline->set(timeout, [this, number, before_init] {
      expire(number, before_init() ? kNotInitialised : "it was not done within the timeout, and is called off");
    });
  } else {
    request.deadline->set(kInitPatience, [this, number, before_init] {
      if (before_init()) expire(number, kNotInitialised);
    });
  }
  requests_.push_back(std::move(request));
  serve();
}

void Supervisor::expire(std::uint64_t number, const std::string& error) {
  const auto found =
      std::find_if(requests_.begin(), requests_.end(), [&](auto& each) { return each.number == number; });
  if (serving_ && found == requests_.begin()) return checkpointer_.call_off(error);
  const Reply reply = std::move(found->reply);
  requests_.erase(found);
  reply(error, kNoCheckpoint);
}

void Supervisor::serve() {
  if (serving_ || state_.phase != Phase::kRunning || groups_.replaying()) return;
  if (!checkpointer_.idle()) return checkpointer_.when_idle(errand_.guard([this] { serve(); }));
  if (all_finalizing_) {
    state_.phase = Phase::kFinishing;
    attached_ = false;
    deadline_.cancel();
    periodic_.cancel();
    root_.tell(task::Finalize{});
    for (Request& request : std::exchange(requests_, {})) request.reply("the job is past MPI_Finalize", kNoCheckpoint);
  } else if (!requests_.empty()) {
    serving_ = true;
    if (requests_.front().library) return switch_library();
    if (state_.options.criu) return checkpoint_detached();
    checkpointer_.begin(plan_for(requests_.front()), [this](const auto& result) { on_checkpoint(result); });
  }
}

Checkpointer::Plan Supervisor::plan_for(const Request& request) {
  Checkpointer::Plan plan{request.ranks, request.after != After::kGoOn, !state_.options.local_folder.empty()};
  plan.whole_job = request.ranks.empty() || request.ranks.size() == state_.ranks.size();
  plan.committed = [this] {
    if (!std::exchange(state_.anchored, true)) services_.publish();
  };
  // A group's image is of use only to the running job, so nothing is gained by committing it early.
  const auto& nodes = root_.tree().nodes();
  if (!plan.staged || !plan.ranks.empty() || mirrors_.empty() || nodes.size() < 2) return plan;
  for (std::size_t index = 0; index < nodes.size(); ++index) {
    plan.mirror.partners[nodes[index].daemon] = mirrors_.at(nodes[(index + 1) % nodes.size()].daemon);
  }
  return plan;
}

void Supervisor::complete(const std::string& error, CheckpointId id) {
  const Reply reply = std::move(requests_.front().reply);
  requests_.pop_front();
  serving_ = false;
  reply(error, id);
  serve();
}

// Another checkpoint package saves plain processes, so the ranks have no transports while it works.
void Supervisor::checkpoint_detached() {
  const auto saved = [this, epoch = state_.epoch](const Checkpointer::Result& result) {
    const bool superseded = result.interrupted || state_.phase != Phase::kRunning || state_.epoch != epoch;
    if (superseded || (result.error.empty() && requests_.front().after != After::kGoOn)) return on_checkpoint(result);
    attach({}, [this, result](const Answer& attached) {
      if (!attached.error.empty()) return await_cause(attached.error);
      run(attached);
      on_checkpoint(result);
    });
  };
  pause_and_detach("dropping their transports", [this, saved] {
    deadline_.cancel();
    checkpointer_.begin(plan_for(requests_.front()), saved);
  });
}

// If a rank cannot pause, the request fails and the job goes on. The deadline is left running for `then`.
void Supervisor::pause_and_detach(const char* purpose, const Services::Action& then) {
  deadline_.set(kSwitchPatience, [this, purpose] { recover_job(fmt::format("the ranks hung while {}", purpose), 1); });
  errand_.ask(task::Quiesce{}, [this, then](const Answer& quiet) {
    if (quiet.error.empty()) return detach(then);
    deadline_.cancel();
    root_.tell(task::Resume{});
    complete(quiet.error, kNoCheckpoint);
  });
}

void Supervisor::detach(const Services::Action& then) {
  attached_ = false;
  errand_.ask(task::Detach{}, [then](const Answer&) { then(); });
}

void Supervisor::on_checkpoint(const Checkpointer::Result& result) {
  if (result.interrupted) {
    serving_ = false;
    return serve();
  }
  if (!result.error.empty()) return complete(result.error, kNoCheckpoint);
  const Ranks& ranks = requests_.front().ranks;
  if (includes(ranks, crashed_rank_)) crashes_ = 0;
  groups_.committed(ranks, result.id);
  if (ranks.empty()) state_.checkpoint_cost = result.cost;
  if (limit_) stop_by(*limit_);
  const After after = requests_.front().after;
  if (after == After::kMove) end({Ending::Kind::kMoving, kStoppedStatus}, "");
  if (after == After::kStop) {
    const std::string why = preempted_.empty() ? "" : preempted_ + ": ";
    end({Ending::Kind::kStopped, kStoppedStatus}, fmt::format("{}stopped at checkpoint {}", why, result.id));
  }
  complete("", result.id);
}

void Supervisor::switch_library() {
  const std::string mpi = needed_library(requests_.front().library->first);
  errand_.ask(task::Check{.placement = state_.placement, .mpi = mpi, .starting = false}, [this](const Answer& checked) {
    if (!checked.error.empty()) return complete(checked.error, kNoCheckpoint);
    pause_and_detach("changing their library", [this, library = checked.library] { reattach(library); });
  });
}

// Attaches the ranks to the requested library, or where that will not boot, to the one that they had.
void Supervisor::reattach(const std::string& mpi) {
  const auto done = [this](const Answer& attached, const std::string& error) {
    deadline_.cancel();
    run(attached);
    complete(error, kNoCheckpoint);
  };
  const Options before = state_.options;
  const std::string had = std::exchange(mpi_, mpi);
  std::tie(state_.options.mpi, state_.options.shm) = *requests_.front().library;
  attach({}, [this, before, had, done](const Answer& attached) {
    if (attached.error.empty()) return done(attached, "");
    state_.options = before;
    mpi_ = had;
    requests_.front().library = {before.mpi, before.shm};
    detach([this, done, error = attached.error] {
      attach({}, [this, done, error](const Answer& again) {
        again.error.empty() ? done(again, error) : await_cause(again.error);
      });
    });
  });
}

// A serial build that was started by mistake must not run for days in the belief that it is being saved.
void Supervisor::watch_for_init() {
  const auto interval = checkpoint_interval(state_.options, {services_.now(), {}, 1, 0});
  if (!interval) return;
  periodic_.set(std::clamp<Duration>(*interval, kInitPatience, kLongestUnsavedStart), [this] {
    if (joined_ || state_.phase != Phase::kStarting) return;
    services_.say(
        "no checkpoints are being taken: no rank has called MPI_Init yet, and only an MPI program can be saved");
  });
}

void Supervisor::plan_checkpoints() {
  const auto hosts = static_cast<int>(state_.hosts.size() - state_.lost_hosts.size());
  const auto interval =
      checkpoint_interval(state_.options, {services_.now(), state_.checkpoint_cost, hosts, state_.recoveries});
  if (!interval || state_.phase != Phase::kRunning || std::exchange(planned_, true)) return;
  // Each group's turn holds up all that wait for its messages, which pays only where it spares a shared file system.
  const bool by_turns = hosts > 1 && recovers_locally() && unrepeatable_.empty();
  const Turn turn = next_turn(turn_, by_turns ? groups_.count() : 0, *interval);
  const Reply reply = [this](const std::string& error, CheckpointId) {
    if (!error.empty() && error != last_complaint_ && state_.phase == Phase::kRunning) {
      services_.say(fmt::format("a periodic checkpoint failed, and the job goes on: {}", error));
    }
    last_complaint_ = error;
    planned_ = false;
    plan_checkpoints();
  };
  periodic_.set(turn.delay, [this, turn, reply] {
    enqueue({.ranks = turn.group ? groups_.members(*turn.group) : Ranks{}, .reply = reply}, {});
  });
}

void Supervisor::stop_by(Duration limit) {
  limit_ = limit;
  const Duration left = last_checkpoint_time(limit, state_.checkpoint_cost) - services_.now();
  stop_time_.set(std::max(left, Duration::zero()), [this] { preempt("the time limit is near"); });
}

void Supervisor::preempt(const std::string& why) {
  if (!preempted_.empty() || state_.phase == Phase::kEnding) return;
  preempted_ = why;
  // Ranks that are being restored have done no work yet.
  if (state_.phase == Phase::kStarting && state_.anchored) return restart_from(origin_.from);
  try_to_stop(seconds(1));
}

void Supervisor::try_to_stop(Duration retry) {
  checkpoint(After::kStop, {}, [this, retry](const std::string& error, CheckpointId) {
    if (error == kNotInitialised) return end({Ending::Kind::kFailed, 128 + SIGTERM}, preempted_ + ", but " + error);
    if (error.empty() || state_.phase == Phase::kFinishing || state_.phase == Phase::kEnding) return;
    if (error != std::exchange(last_complaint_, error)) {
      services_.say(
          fmt::format("{}, but the checkpoint failed: {}. The job goes on; SIGINT ends it", preempted_, error));
    }
    stop_retry_.set(retry, [this, retry] { try_to_stop(std::min<Duration>(2 * retry, kLongestRetry)); });
  });
}

}  // namespace belay::runtime
