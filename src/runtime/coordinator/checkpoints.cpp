// The services that the coordinator renders for checkpoints: what goes into a manifest, and what comes out of one.
#include <ctime>

#include "base/error.h"
#include "base/path.h"
#include "base/program.h"
#include "control/codec.h"
#include "runtime/coordinator/coordinator.h"
#include "runtime/launch/hosts/host_check.h"
#include "snapshot/rollback/restore.h"
#include "store/record.h"

namespace belay::runtime {

launch::Together sharing_hosts(const store::Manifest& manifest) {
  launch::Together sets = members_of_groups(manifest.groups);
  sets.insert(sets.end(), manifest.together.begin(), manifest.together.end());
  return sets;
}

void Coordinator::open_folder() {
  desk_.open_mailbox(archive_.folder());
  write_status(Durable::kNo);
  archive_.announce();
}

void Coordinator::prepare_files() {
  snapshot::rollback::Settings settings{assignment_.job.directory, state_.options.exclude,
                                        helper_program("belay-follow")};
  if (!state_.options.local_folder.empty())
    settings.exclude.push_back(fmt::format("{}/belay-*", state_.options.local_folder));
  snapshot::rollback::prepare(archive_.locate(), settings);
}

task::Save Coordinator::begin_checkpoint() {
  if (archive_.make()) {
    open_folder();
    if (session_->contact().address.port != 0) folder_mark_ = launch::mark_folder(archive_.folder());
    say(fmt::format("the job's checkpoints go to {}", archive_.folder()));
  }
  prepare_files();
  const CheckpointId id = archive_.begin();
  show_progress(fmt::format("writing checkpoint {}", id));
  return {.checkpoint = id, .folder = archive_.folder(), .folder_mark = folder_mark_};
}

void Coordinator::mark_streams(const Ranks& ranks, std::uint64_t input_offset) {
  draft_ = {.unix_time = std::time(nullptr), .epoch = state_.epoch, .input = {.offset = input_offset}};
  for (int rank = 0; rank < std::ssize(state_.placement); ++rank) {
    if (includes(ranks, rank)) draft_.ranks.push_back({.output = output_.marks(rank)});
  }
  draft_position_ = console_.position();
  if (includes(ranks, state_.options.input_rank)) input_.retain_also(input_offset);
}

void Coordinator::commit(Capture capture, Done done) {
  draft_.id = capture.id;
  if (capture.ranks.empty()) {
    // The environment is the launcher's own at every start, and may hold secrets.
    draft_.job = control::encode(Job{assignment_.job.programs, {}, assignment_.job.directory, state_.options});
    draft_.groups = state_.groups;
    draft_.pause_ms = std::chrono::duration<double, std::milli>(capture.pause).count();
    draft_.together = std::move(capture.together);
    for (const auto& [rank, bytes] : capture.bytes) draft_.ranks.at(rank).bytes = bytes;
  }
  // If the job stops here, input that is read from now on would be lost.
  input_.stop();
  if (includes(capture.ranks, state_.options.input_rank)) draft_.input = input_.mark(draft_.input.offset);
  const bool stopping = capture.stopping;
  // The ranks will never write again what they wrote before the checkpoint, so it must outlive this launcher.
  const Console::Backlog backlog = console_.backlog(draft_position_);
  const std::string unprinted = store::unprinted_path(archive_.folder(), capture.id);
  const auto output_error = std::make_shared<int>(console_.error());
  const auto secure_output = [backlog, unprinted, output_error] {
    if (*output_error == 0) *output_error = Console::sync();
    if (*output_error != 0) fail("{}", lost_output(*output_error));
    if (!backlog.empty()) replace_file(unprinted, store::seal(control::encode(backlog)), Durable::kYes);
  };
  const auto committed = [this, stopping, unprinted, output_error, done = std::move(done)](const std::string& error) {
    console_.note_error(*output_error);
    console_.when_written([unprinted] { remove_tree(unprinted); });
    show_progress("");
    done(error);
    if (state_.phase == Phase::kRunning && (!stopping || !error.empty())) started();
  };
  archive_.commit(std::move(draft_), capture.ranks, secure_output, committed);
}

void Coordinator::continue_streams(CheckpointId id) {
  store::InputMark mark = archive_.manifest(id).input;
  for (const auto& [from, to] : assignment_.moved) {
    if (mark.file.starts_with(from + "/") && !path_exists(mark.file)) mark.file.replace(0, from.size(), to);
  }
  input_.continue_from(mark, assignment_.resumed);
  if (const std::string why = input_.shortfall(mark); !why.empty() && !assignment_.origin.force) {
    fail("the job cannot go on from checkpoint {}, since {}, or go on without it by `belay restart --force`", id, why);
  }
  retain_input();
  print_unprinted(id);
}

void Coordinator::print_unprinted(CheckpointId id) {
  const std::string path = store::unprinted_path(archive_.folder(), id);
  if (!path_exists(path)) return;
  try {
    for (const auto& [stream, bytes] : control::decode<Console::Backlog>(store::unseal(store::read_record(path), path)))
      console_.print(stream, bytes);
  } catch (const Failure& failure) {
    say(fmt::format("some output from before checkpoint {} is lost: {}", id, failure.what()));
  }
  console_.when_written([path] { remove_tree(path); });
}

void Coordinator::prune(Action then) {
  archive_.prune(state_.options.keep, std::move(then));
  retain_input();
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

std::string Coordinator::begin_restore(CheckpointId id) {
  prepare_files();
  show_progress(fmt::format("restoring checkpoint {}", id));
  return archive_.folder();
}

Rewound Coordinator::rewind(const Sources& sources) {
  Rewound rewound;
  for (const auto& [id, ranks] : sources) {
    const store::Manifest& manifest = archive_.manifest(id);
    const bool whole = manifest.ranks.size() == state_.ranks.size();
    for (int index = 0; index < std::ssize(ranks.empty() ? state_.placement : ranks); ++index) {
      const int rank = ranks.empty() ? index : ranks[index];
      output_.rewind(rank, manifest.ranks.at(whole ? rank : index).output);
    }
    if (!includes(ranks, state_.options.input_rank)) continue;
    rewound.input_offset = manifest.input.offset;
    if (input_.rewind(manifest.input)) continue;
    rewound.error =
        fmt::format("the input that followed checkpoint {0} is gone; pipe it into `belay restart --from {0}`", id);
  }
  if (sources.begin()->second.empty()) archive_.forget_groups();
  return rewound;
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
