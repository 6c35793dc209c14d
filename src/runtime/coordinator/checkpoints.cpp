// The services that the coordinator renders for checkpoints: what goes into a manifest, and what comes out of one.
#include <ctime>

#include "base/error.h"
#include "control/codec.h"
#include "runtime/coordinator/coordinator.h"
#include "runtime/launch/host_check.h"

namespace belay::runtime {

void Coordinator::open_folder() {
  desk_.open_mailbox(archive_.folder());
  write_status(Durable::kNo);
  archive_.announce();
}

task::Save Coordinator::begin_checkpoint() {
  if (archive_.make()) {
    open_folder();
    if (session_->contact().address.port != 0) folder_mark_ = launch::mark_folder(archive_.folder());
    say(fmt::format("the job's checkpoints go to {}", archive_.folder()));
  }
  const CheckpointId id = archive_.begin();
  show_progress(fmt::format("writing checkpoint {}", id));
  return {.checkpoint = id, .folder = archive_.folder(), .folder_mark = folder_mark_};
}

void Coordinator::mark_streams(std::uint64_t input_offset) {
  draft_ = {.unix_time = std::time(nullptr), .epoch = state_.epoch, .input = {.offset = input_offset}};
  for (int rank = 0; rank < std::ssize(state_.placement); ++rank) draft_.ranks.push_back({.output = output_.marks(rank)});
  if (archive_.usable().empty()) input_.retain_from(input_offset);
}

void Coordinator::commit(Capture capture, Done done) {
  // The environment is the launcher's own at every start, and may hold secrets.
  Job job = assignment_.job;
  job.environment.clear();
  job.options = state_.options;
  draft_.id = capture.id;
  draft_.job = control::encode(job);
  draft_.pause_ms = std::chrono::duration<double, std::milli>(capture.pause).count();
  draft_.together = std::move(capture.together);
  for (const auto& [rank, bytes] : capture.bytes) draft_.ranks.at(rank).bytes = bytes;
  // If the job stops here, input that is read from now on would be lost.
  input_.stop();
  draft_.input = input_.mark(draft_.input.offset);
  archive_.commit(std::move(draft_), state_.options.keep, [this, done = std::move(done)](const std::string& error) {
    show_progress("");
    retain_input();
    done(error);
    if (state_.phase == Phase::kRunning || state_.phase == Phase::kFinishing) started();
  });
}

void Coordinator::discard(CheckpointId id) {
  show_progress("");
  retain_input();
  archive_.discard(id);
}

void Coordinator::retain_input() {
  const auto& usable = archive_.usable();
  const bool goes_back = !usable.empty() && state_.options.recovery != Recovery::kOff;
  input_.retain_from(goes_back ? std::optional(usable.begin()->second.input.offset) : std::nullopt);
}

void Coordinator::rewind(CheckpointId id, std::function<void(Rewound)> then) {
  const store::Manifest& manifest = archive_.usable().at(id);
  for (int rank = 0; rank < std::ssize(manifest.ranks); ++rank) output_.rewind(rank, manifest.ranks[rank].output);
  const bool input_known = input_.rewind(manifest.input);
  show_progress(fmt::format("restoring checkpoint {}", id));
  const auto work = [id, input_known] {
    if (!input_known) {
      fail("the input that followed checkpoint {0} is gone; pipe it into `belay restart --from {0}`", id);
    }
  };
  archive_.worker().submit(work, [then = std::move(then), offset = manifest.input.offset](const std::string& error) {
    then({error, offset});
  });
}

void Coordinator::started() {
  const int rank = state_.options.input_rank;
  if (rank >= 0 && rank < std::ssize(state_.placement)) input_.start();
}

void Coordinator::show_progress(std::string activity) {
  console_.show_progress("");
  if (activity.empty()) return progress_.cancel();
  progress_.every(std::chrono::seconds(1), [this, activity = std::move(activity), began = now()] {
    const auto seconds = std::chrono::round<std::chrono::seconds>(now() - began).count();
    console_.show_progress(fmt::format("belay: {}, {} s", activity, seconds));
  });
}

}  // namespace belay::runtime
