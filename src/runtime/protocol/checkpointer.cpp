#include "runtime/protocol/checkpointer.h"

#include "base/error.h"

namespace belay::runtime {
namespace {

// A rank quiesces without the application's help, so only one that is stopped takes this long.
constexpr std::chrono::seconds kQuiescePatience{60};

}  // namespace

void Checkpointer::when_idle(Services::Action action) { idle() ? action() : waiting_.push_back(std::move(action)); }

void Checkpointer::begin(Plan plan, Then then) {
  BELAY_ASSERT(idle());
  step_ = Step::kQuiescing;
  plan_ = std::move(plan);
  then_ = std::move(then);
  capture_ = {.ranks = plan_.ranks, .stopping = plan_.stopping};
  try {
    save_ = services_.begin_checkpoint();
  } catch (const Failure& failure) {
    return deadline_.set({}, [this, reason = std::string(failure.what())] { call_off(reason); });
  }
  save_.stopping = plan_.stopping;
  save_.anchor = plan_.ranks.empty();
  capture_.id = plan_.mirror.checkpoint = save_.checkpoint;
  began_ = services_.now();
  paused_ = true;
  advance(Step::kQuiescing, task::Quiesce{.whole_job = plan_.whole_job}, &Checkpointer::on_quiet);
  deadline_.set(kQuiescePatience, [this] {
    call_off(fmt::format("a rank did not pause within {} s; see whether a debugger or SIGSTOP holds it",
                         kQuiescePatience.count()));
  });
}

void Checkpointer::advance(Step step, Task task, void (Checkpointer::*next)(const Answer&)) {
  step_ = step;
  errand_.ask(std::move(task), plan_.ranks, [this, next](const Answer& answer) {
    answer.error.empty() ? (this->*next)(answer) : call_off(answer.error);
  });
}

void Checkpointer::on_quiet(const Answer& answer) {
  deadline_.cancel();
  services_.mark_streams(plan_.ranks, answer.input_offset);
  advance(Step::kSaving, save_, &Checkpointer::on_saved);
}

void Checkpointer::on_saved(const Answer& answer) {
  capture_.together = answer.together;
  capture_.pause = services_.now() - began_;
  if (!plan_.stopping) {
    paused_ = false;
    root_.tell(task::Resume{}, plan_.ranks);
  }
  advance(Step::kWriting, task::AwaitImages{}, &Checkpointer::on_written);
}

void Checkpointer::on_written(const Answer& answer) {
  capture_.bytes = answer.bytes;
  if (!plan_.staged) return commit(answer);
  const bool mirrored = !plan_.mirror.partners.empty();
  advance(Step::kMirroring, mirrored ? Task(plan_.mirror) : task::Publish{capture_.id}, &Checkpointer::commit);
}

void Checkpointer::commit(const Answer& /*answer*/) {
  step_ = Step::kCommitting;
  services_.commit(capture_, errand_.guard([this](const std::string& error) { on_committed(error); }));
}

void Checkpointer::on_committed(const std::string& error) {
  if (!error.empty()) return fail_with(error, false);
  plan_.committed();
  root_.tell(task::Outcome{capture_.id, true}, plan_.ranks);
  result_ = {.id = capture_.id, .cost = services_.now() - began_};
  if (plan_.mirror.partners.empty()) return prune();
  if (hostless_) return finish();
  publish(false);
  std::exchange(then_, nullptr)(result_);
}

void Checkpointer::publish(bool rescue) {
  step_ = Step::kPublishing;
  errand_.ask(task::Publish{capture_.id, rescue}, [this, rescue](const Answer& answer) {
    if (answer.bytes.size() == capture_.bytes.size()) return prune();
    if (!rescue) return publish(true);
    services_.say(fmt::format("checkpoint {} has not reached the job's folder, so the older ones stay: {}", capture_.id,
                              answer.error.empty() ? "a host and its partner are both lost" : answer.error));
    finish();
  });
}

void Checkpointer::prune() {
  step_ = Step::kPruning;
  services_.prune(errand_.guard([this] { finish(); }));
}

void Checkpointer::lose_hosts() {
  hostless_ = true;
  step_ == Step::kPublishing ? finish() : interrupt();
}

void Checkpointer::give_up(const std::string& reason, bool interrupted) {
  if (uncommitted()) fail_with(reason, interrupted);
}

void Checkpointer::fail_with(const std::string& error, bool interrupted) {
  if (paused_) root_.tell(task::Resume{}, plan_.ranks);
  if (step_ != Step::kQuiescing) root_.tell(task::Outcome{capture_.id, false}, plan_.ranks);
  if (capture_.id != kNoCheckpoint) services_.discard(capture_.id);
  result_ = {.error = error, .interrupted = interrupted};
  finish();
}

void Checkpointer::finish() {
  errand_.drop();
  deadline_.cancel();
  step_ = Step::kIdle;
  paused_ = false;
  if (const Then then = std::exchange(then_, nullptr)) then(Result(result_));
  for (Services::Action& action : std::exchange(waiting_, {})) when_idle(std::move(action));
}

}  // namespace belay::runtime
