#include "snapshot/rollback/rank/tracker.h"

#include <pthread.h>
#include <unistd.h>

#include <atomic>

#include <memory>
#include <utility>

#include "base/quiet_lock.h"
#include "snapshot/identity.h"
#include "snapshot/proc/proc.h"
#include "snapshot/rollback/rank/ancestors.h"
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
};

// kUnknown: the process may be the child of a rank, and has not looked yet.
enum class Noting : std::uint8_t { kUnknown, kNo, kYes };

// What a write may know without the lock.
struct DescriptorState {
  std::atomic<std::uint32_t> known_in;  // the descriptor_era in which `free_from` was found
  std::atomic<std::uint16_t> writes_at_position;
  std::atomic<std::uint16_t> writes_at_offset;
  std::atomic<std::uint64_t> free_from;

  std::atomic<std::uint16_t>& writes(off_t offset) { return offset < 0 ? writes_at_position : writes_at_offset; }
};

constinit QuietLock tracker_lock;
Tracker* the_tracker = nullptr;
constinit std::atomic<Noting> noting = Noting::kUnknown;
constinit std::atomic<pid_t> tracked_process = 0;
constinit std::atomic<int> interval_descriptor = -1;
constinit std::atomic<std::uint32_t> interval_count = 0;
constinit std::atomic<std::uint32_t> descriptor_era = 1;

constexpr int kCachedDescriptors = 16384;
DescriptorState descriptor_states[kCachedDescriptors + 1];  // the last counts the writes of all the higher ones

bool is_cached(int fd) { return fd >= 0 && fd < kCachedDescriptors; }
DescriptorState& state_of(int fd) { return descriptor_states[is_cached(fd) ? fd : kCachedDescriptors]; }

Tracker& tracker() { return *(the_tracker != nullptr ? the_tracker : the_tracker = new Tracker); }

// A child of vfork() shares this memory but not the descriptors, and only ever execs.
bool is_tracked_process() {
  if (tracked_process == 0) tracked_process = real_pid();
  return tracked_process == real_pid();
}

// Another thread may have been changing the parent's tracker, so the child starts as a program that it ran would.
void start_over_after_fork() {
  tracker_lock.release_plainly();
  the_tracker = nullptr;
  noting = Noting::kUnknown;
  tracked_process = real_pid();
  interval_descriptor = -1;
  forget_all_descriptors();
}

[[gnu::constructor]] void watch_for_forks() {
  tracked_process = real_pid();
  pthread_atfork(nullptr, nullptr, start_over_after_fork);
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
    std::unique_ptr<Recorder> recorder = join_ancestors_interval();
    if (recorder) hook_stdio();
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

bool is_lack_of_room(std::string_view why) {
  return why.ends_with(errno_text(ENOSPC)) || why.ends_with(errno_text(EDQUOT));
}

std::uint64_t position_of(int fd) { return std::max(arch::syscall(SYS_lseek, fd, 0, SEEK_CUR), 0L); }

bool note_write(int fd, off_t offset, std::size_t bytes) {
  const std::uint32_t era = descriptor_era;
  std::uint64_t free_from = 0;
  const auto remember = [&] {
    if (!is_cached(fd) || !is_tracked_process()) return 0L;
    state_of(fd).free_from = free_from;
    state_of(fd).known_in = era;
    return 0L;
  };
  if (const auto status = quick_status(fd); !status || !S_ISREG(status->stx_mode)) return remember() == 0;
  const auto note = [&](Recorder& recorder) {
    const long flags = arch::syscall(SYS_fcntl, fd, F_GETFL);
    if ((flags & O_ACCMODE) == O_RDONLY) return;
    const bool appends = (flags & O_APPEND) != 0;
    free_from = recorder.before_write(fd, appends ? Span() : Span::of(offset < 0 ? position_of(fd) : offset, bytes));
    if (appends) free_from = 0;
  };
  return guarded(note, remember) == 0;
}

// Files that are open only for writing are noted now, so that appends need not wait for a sync. So are those that a
// parked thread is about to write without asking again.
void note_open_files(Recorder& recorder, Paths& writable) {
  for (const int fd : numbered_entries(File::open(own_proc("fd"), O_RDONLY | O_DIRECTORY))) {
    const long flags = arch::syscall(SYS_fcntl, fd, F_GETFL);
    struct stat status {};
    if (flags < 0 || (flags & O_ACCMODE) == O_RDONLY || arch::syscall(SYS_fstat, fd, &status) != 0) continue;
    if (!S_ISREG(status.st_mode) || status.st_nlink == 0) continue;
    writable.insert(name_of(fd));
    const DescriptorState& state = state_of(fd);
    const bool appends = (flags & O_APPEND) != 0;
    const bool overwriting =
        !appends && (state.writes_at_offset != 0 ||
                     (state.writes_at_position != 0 && position_of(fd) < Span::of(0, status.st_size).end));
    if (appends || overwriting || state.writes_at_position != 0 || (flags & O_ACCMODE) == O_WRONLY) {
      recorder.before_write(fd, {}, overwriting ? Recorder::Unseen::kBeingWritten : Recorder::Unseen::kNot);
    }
  }
}

// Returns the files that can be written without being opened again.
Paths open_interval(const std::string& job_folder, int rank, std::string_view label, Durable durable) {
  hook_stdio();
  Context context = Context::of_job(job_folder);
  const std::string path = make_interval(job_folder, rank, label);
  Fd anchor = set_aside(File::open(path, O_RDONLY | O_DIRECTORY).take());
  auto recorder = std::make_unique<Recorder>(path, anchor.get(), std::string(kMainLog), std::move(context));
  Paths writable;
  note_open_files(*recorder, writable);
  for (std::string& mapped : note_mapped_files(*recorder)) writable.insert(std::move(mapped));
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

long as_libc_result(long result) {
  if (result >= 0 || result < -4095) return result;
  errno = static_cast<int>(-result);
  return -1;
}

long guarded(Borrowed<void, Recorder&> note, Borrowed<long> act) {
  if (!is_tracked_process()) return as_libc_result(act());
  constexpr int kRetries = 600;
  constexpr timespec kRetryPause{0, 100'000'000};
  const int errno_before = errno;
  for (int tries = 0;; ++tries) {
    std::string why;
    {
      const QuietLock::Held held(tracker_lock);
      if ((why = try_to_note(note)).empty()) {
        const long result = act();
        errno = errno_before;
        return as_libc_result(result);
      }
    }
    if (!is_lack_of_room(why) || tries == kRetries) {
      report(why +
             "; a change to a file is refused, since a restart could not undo it. --exclude PATH lets it through");
      return as_libc_result(is_lack_of_room(why) ? -ENOSPC : -EIO);
    }
    if (tries == 1) report(why + "; waiting up to a minute for room before a file is changed");
    arch::syscall(SYS_clock_nanosleep, CLOCK_MONOTONIC, 0, &kRetryPause, nullptr);
  }
}

bool may_be_noting() { return noting != Noting::kNo; }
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
  const auto status = quick_status(fd);
  if (!status || !S_ISREG(status->stx_mode) || !is_tracked_process()) return;
  note_unsynced(name_of(fd));
  if (created && tracker().recorder) tracker().recorder->note_created(fd);
}

void forget_descriptor(int fd) { state_of(fd).known_in.store(0, std::memory_order_relaxed); }
void forget_all_descriptors() { ++descriptor_era; }
bool is_interval_descriptor(int fd) { return fd >= 0 && fd == interval_descriptor && is_tracked_process(); }

bool begin_write(int fd, off_t offset, std::size_t bytes) {
  DescriptorState& state = state_of(fd);
  ++state.writes(offset);
  if (noting == Noting::kNo || bytes == 0) return true;
  if (state.known_in == descriptor_era) {
    const std::uint64_t free_from = state.free_from;
    if (free_from == 0 || (offset < 0 ? position_of(fd) : offset) >= free_from) return true;
  }
  if (note_write(fd, offset, bytes)) return true;
  end_write(fd, offset);
  return false;
}

void end_write(int fd, off_t offset) { --state_of(fd).writes(offset); }

Interval begin_interval(const std::string& folder, int rank, std::uint64_t checkpoint) {
  const QuietLock::Held held(tracker_lock);
  tracked_process = real_pid();
  Tracker& state = tracker();
  if (state.recorder) add_childrens_files(state.recorder->folder(), state.unsynced);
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
  if (!state.has_checkpoint) switch_recorder(nullptr, -1);
}

}  // namespace belay::snapshot::rollback
