#include "snapshot/rollback/rank/tracker.h"

#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <memory>
#include <utility>

#include "base/quiet_lock.h"
#include "control/rank_messages.h"
#include "snapshot/identity.h"
#include "snapshot/rollback/rank/ancestors.h"
#include "snapshot/rollback/rank/descriptors.h"
#include "snapshot/rollback/rank/loaded_code.h"
#include "snapshot/rollback/rank/mapping.h"
#include "snapshot/rollback/rank/stdio_hook.h"
#include "snapshot/rollback/rollback.h"
#include "snapshot/snapshot.h"

namespace belay::snapshot::rollback {
namespace {

using Paths = std::set<std::string>;

// What only the holder of tracker_lock may use.
struct Tracker {
  std::unique_ptr<Recorder> recorder;
  Paths unsynced;      // changed since the last checkpoint began
  Paths being_synced;  // by that checkpoint, if it is still under way
  bool has_checkpoint = false;
  bool may_have_ring = false;  // from an earlier interval; a checkpoint that commits shows that it is closed
};

// kUnknown: the process may be the child of a rank, and has not looked yet.
enum class Noting : std::uint8_t { kUnknown, kNo, kYes };

constinit QuietLock tracker_lock;
Tracker* the_tracker = nullptr;
constinit std::atomic<Noting> noting = Noting::kUnknown;
constinit std::atomic<pid_t> tracked_process = 0;
constinit std::atomic<int> interval_descriptor = -1;
constinit std::atomic<std::uint32_t> interval_count = 0;

Tracker& tracker() { return *(the_tracker != nullptr ? the_tracker : the_tracker = new Tracker); }

// Another thread may have been changing the parent's tracker, so the child starts as a program that it ran would.
void start_over_after_fork() {
  tracker_lock.release_plainly();
  the_tracker = nullptr;
  noting = Noting::kUnknown;
  tracked_process = real_pid();
  interval_descriptor = -1;
  start_watching_descriptors();
}

[[gnu::constructor]] void start_tracking() {
  tracked_process = real_pid();
  start_watching_descriptors();
  pthread_atfork(nullptr, nullptr, start_over_after_fork);
  // A child may do nothing else that is interposed before it prints to a file that it has inherited.
  if (std::getenv(control::kRankVariable) != nullptr) try_to_hook_stdio();
}

void switch_recorder(std::unique_ptr<Recorder> recorder, int descriptor) {
  noting = recorder ? Noting::kYes : Noting::kNo;
  tracker().recorder = std::move(recorder);
  if (const int old = interval_descriptor.exchange(descriptor); old >= 0) arch::syscall(SYS_close, old);
  ++interval_count;
  forget_all_descriptors();
}

Recorder* current_recorder() {
  if (noting == Noting::kUnknown) {
    const std::optional<std::string> interval = find_interval(/*may_be_own=*/false);
    if (interval) hook_stdio();
    std::unique_ptr<Recorder> recorder = interval ? Recorder::for_child(*interval) : nullptr;
    if (recorder) {
      note_loaded_code(*recorder);
      recorder->seal(Durable::kYes);
    }
    switch_recorder(std::move(recorder), -1);
  }
  return tracker().recorder.get();
}

// Returns why the notes could not be written; empty if they were.
std::string try_to_note(Borrowed<void, Recorder&> note) {
  try {
    if (Recorder* recorder = current_recorder()) {
      note(*recorder);
      recorder->seal(Durable::kYes);
    }
    return {};
  } catch (const Failure& failure) {
    forget_all_descriptors();
    Recorder* recorder = tracker().recorder.get();
    if (recorder != nullptr) recorder->abandon();
    if (recorder != nullptr && status_of(recorder->folder())) return failure.what();
    switch_recorder(nullptr, -1);  // the job's folder has been removed, and the checkpoints with it
    return {};
  }
}

// Returns the files that can be written without being opened again.
Paths open_interval(const std::string& job_folder, int rank, std::string_view label, Durable durable) {
  hook_stdio();
  Context context = Context::of_job(job_folder);
  const std::string path = make_interval(job_folder, rank, label);
  Fd anchor = set_aside(File::open(path, O_RDONLY | O_DIRECTORY).take());
  auto recorder = std::make_unique<Recorder>(path, anchor.get(), std::string(kMainLog), std::move(context));
  Paths writable = note_open_files(*recorder);
  for (std::string& mapped : note_mapped_files(*recorder)) writable.insert(std::move(mapped));
  note_loaded_code(*recorder);
  recorder->seal(durable, /*even_if_empty=*/label != kRestoredLabel);
  switch_recorder(std::move(recorder), anchor.release());
  return writable;
}

void add_childrens_files(const std::string& interval, Paths& paths) {
  for (const std::string& name : names_in(interval)) {
    if (!is_log_name(name) || name == kMainLog) continue;
    for (const Entry& entry : Log::read(join(interval, name)).entries) paths.insert(entry.note.path);
  }
}

}  // namespace

bool is_tracked_process() {
  if (tracked_process == 0) tracked_process = real_pid();
  return tracked_process == real_pid();
}

long guarded(Borrowed<void, Recorder&> note, Borrowed<long> act) {
  if (!is_tracked_process()) return as_libc_result(act());
  const int errno_before = errno;
  long result = 0;
  const int error = insist_on_notes([&] {
    const QuietLock::Held held(tracker_lock);
    std::string why = try_to_note(note);
    if (why.empty()) result = act();
    return why;
  });
  errno = errno_before;
  return as_libc_result(error != 0 ? -error : result);
}

bool note_first(Borrowed<void, Recorder&> note) {
  return !may_be_noting() || guarded(note, [] { return 0L; }) == 0;
}

bool may_be_noting() { return noting != Noting::kNo; }
bool is_noting() { return noting == Noting::kYes; }
std::uint32_t interval_number() { return interval_count; }

void note_unsynced(const std::string& path) {
  if (is_tracked_process() && path.starts_with('/')) tracker().unsynced.insert(path);
}

void note_removed(const std::string& path) {
  if (!is_tracked_process() || path.empty()) return;
  tracker().unsynced.erase(path);
  tracker().unsynced.insert(parent_path(path));
}

void note_moved(const std::string& from, const std::string& to) {
  if (!is_tracked_process() || from.empty() || to.empty()) return;
  Paths& paths = tracker().unsynced;
  std::vector<std::string> moved{to};
  for (auto inside = paths.lower_bound(from + "/"); inside != paths.end() && is_under(*inside, from);) {
    moved.push_back(to + inside->substr(from.size()));
    inside = paths.erase(inside);
  }
  note_removed(from);
  paths.insert(moved.begin(), moved.end());
}

void note_opened(int fd, bool created) {
  if (!is_tracked_process() || !watch_descriptor(fd)) return;
  note_unsynced(name_of(fd));
  if (created && tracker().recorder) tracker().recorder->note_created(fd);
}

bool is_interval_descriptor(int fd) { return fd >= 0 && fd == interval_descriptor && is_tracked_process(); }

Interval begin_interval(const std::string& folder, int rank, std::uint64_t checkpoint) {
  const QuietLock::Held held(tracker_lock);
  tracked_process = real_pid();
  Tracker& state = tracker();
  if (state.recorder) add_childrens_files(state.recorder->folder(), state.unsynced);
  state.may_have_ring = state.recorder && state.recorder->has_unseen_writes;
  // The checkpoint syncs the first notes. Until it is committed, those of the interval before cover the same files.
  Paths writable = open_interval(folder, rank, std::to_string(checkpoint), Durable::kNo);
  state.being_synced.merge(std::exchange(state.unsynced, std::move(writable)));

  const std::string interval = state.recorder->folder();
  Paths paths{join(interval, kMainLog), interval, parent_path(interval)};
  for (const std::string& path : state.being_synced) {
    if (path.empty() || state.recorder->context().excludes(path)) continue;
    const std::optional<struct stat> status = status_of(path);
    if (status && (S_ISREG(status->st_mode) || S_ISDIR(status->st_mode))) paths.insert(path);
    if (status) paths.insert(parent_path(path));
  }
  return {interval_descriptor, {paths.begin(), paths.end()}};
}

void resume_after_restore(const std::string& folder, int rank) {
  const QuietLock::Held held(tracker_lock);
  tracked_process = real_pid();
  interval_descriptor = -1;
  tracker().being_synced.clear();
  tracker().has_checkpoint = true;
  tracker().unsynced = open_interval(folder, rank, kRestoredLabel, Durable::kYes);
}

void note_outcome(bool committed) {
  const QuietLock::Held held(tracker_lock);
  Tracker& state = tracker();
  state.has_checkpoint |= committed;
  if (committed) state.being_synced.clear();
  if (!committed && state.recorder) state.recorder->has_unseen_writes |= state.may_have_ring;
  if (!state.has_checkpoint) switch_recorder(nullptr, -1);
}

}  // namespace belay::snapshot::rollback
