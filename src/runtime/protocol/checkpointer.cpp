#include "runtime/protocol/checkpointer.h"

#include "base/error.h"

namespace belay::runtime {
namespace {

// A rank quiesces without the application's help, so only one that is stopped takes this long.
constexpr std::chrono::seconds kQuiescePatience{60};

}  // namespace

void Checkpointer::begin(bool stopping, Then then) {
  BELAY_ASSERT(idle());
  step_ = Step::kQuiescing;
  then_ = std::move(then);
  capture_ = {};
  ranks_lost_ = false;
  try {
    save_ = services_.begin_checkpoint();
  } catch (const Failure& failure) {
    return deadline_.set({}, [this, reason = std::string(failure.what())] { call_off(reason); });
  }
  save_.stopping = stopping;
  capture_.id = save_.checkpoint;
  began_ = services_.now();
  paused_ = true;
  errand_.ask(task::Quiesce{}, [this](const Answer& answer) { on_quiet(answer); });
  deadline_.set(kQuiescePatience, [this] {
    call_off(fmt::format("a rank did not pause within {} s; see whether a debugger or SIGSTOP holds it",
                         kQuiescePatience.count()));
  });
}

void Checkpointer::on_quiet(const Answer& answer) {
  if (!answer.error.empty()) return call_off(answer.error);
  deadline_.cancel();
  services_.mark_streams(answer.input_offset);
  step_ = Step::kSaving;
  errand_.ask(save_, [this](Answer saved) { on_saved(std::move(saved)); });
}

void Checkpointer::on_saved(Answer answer) {
  if (!answer.error.empty()) return call_off(answer.error);
  capture_.together = std::move(answer.together);
  capture_.pause = services_.now() - began_;
  if (!save_.stopping) {
    paused_ = false;
    root_.tell(task::Resume{});
  }
  step_ = Step::kWriting;
  errand_.ask(task::AwaitImages{}, [this](Answer written) { on_written(std::move(written)); });
}

void Checkpointer::on_written(Answer answer) {
  if (!answer.error.empty()) return call_off(answer.error);
  capture_.bytes = std::move(answer.bytes);
  step_ = Step::kCommitting;
  services_.commit(capture_, errand_.guard([this](const std::string& error) { finish(error, false); }));
}

void Checkpointer::give_up(const std::string& reason, bool interrupted) {
  ranks_lost_ |= interrupted;
  if (step_ != Step::kIdle && step_ != Step::kCommitting) finish(reason, interrupted);
}

void Checkpointer::finish(const std::string& error, bool interrupted) {
  const bool committed = error.empty();
  errand_.drop();
  deadline_.cancel();
  if (!ranks_lost_) {
    if (paused_ && !committed) root_.tell(task::Resume{});
    if (step_ != Step::kQuiescing) root_.tell(task::Outcome{capture_.id, committed});
  }
  if (!committed && capture_.id != kNoCheckpoint) services_.discard(capture_.id);
  step_ = Step::kIdle;
  paused_ = false;
  std::exchange(then_, nullptr)({error, capture_.id, services_.now() - began_, interrupted});
}

}  // namespace belay::runtime
