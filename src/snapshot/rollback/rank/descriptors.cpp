#include "snapshot/rollback/rank/descriptors.h"

#include <atomic>

#include "snapshot/rollback/rank/tracker.h"

namespace belay::snapshot::rollback {
namespace {

struct DescriptorState {
  std::atomic<std::uint32_t> known_in;  // the descriptor_era in which `free_from` was found
  std::atomic<std::uint16_t> writes_at_position;
  std::atomic<std::uint16_t> writes_at_offset;
  std::atomic<std::uint64_t> free_from;
  std::atomic<std::uint32_t> counted_appends;  // in that era
  std::atomic<std::int64_t> may_append;        // bytes that have been counted in advance
  std::atomic<bool> written;
  std::atomic<bool> has_late_writes;
  // The file when it was opened or at the last checkpoint, whichever was later. The inode is 0 if that is not known.
  std::atomic<std::uint64_t> inode;
  std::atomic<std::uint64_t> length;
  std::atomic<Time> modified;

  std::atomic<std::uint16_t>& writes(off_t offset) { return offset < 0 ? writes_at_position : writes_at_offset; }
};

constinit std::atomic<std::uint32_t> descriptor_era = 1;
constinit Time process_began = 0;

constexpr int kCachedDescriptors = 16384;
DescriptorState descriptor_states[kCachedDescriptors + 1];  // the last counts the writes of all the higher ones

bool is_cached(int fd) { return fd >= 0 && fd < kCachedDescriptors; }
DescriptorState& state_of(int fd) { return descriptor_states[is_cached(fd) ? fd : kCachedDescriptors]; }

std::uint64_t position_of(int fd) { return std::max(arch::syscall(SYS_lseek, fd, 0, SEEK_CUR), 0L); }

// What a descriptor has been allowed is lost when it is closed, so only one that has been busy gets anything.
constexpr std::uint32_t kAppendsAtOnce = 64;

[[gnu::noinline]] bool note_own_write(int fd, off_t offset, std::size_t bytes) {
  const std::uint32_t era = descriptor_era;
  DescriptorState& state = state_of(fd);
  const std::uint32_t earlier_appends = state.known_in == era ? state.counted_appends.load() : 0;
  std::uint64_t free_from = 0;
  std::uint64_t allowance = 0;
  const auto note = [&](Recorder& recorder) {
    free_from = note_write(recorder, fd, offset, bytes, {});
    if (free_from == kCountsAppends && earlier_appends == kAppendsAtOnce)
      allowance = recorder.take_allowance(fd, kAppendsAtOnce * bytes);
  };
  const auto remember = [&] {
    if (!is_cached(fd) || !is_tracked_process()) return 0L;
    state.counted_appends = std::min(earlier_appends + 1, kAppendsAtOnce);
    state.may_append = static_cast<std::int64_t>(allowance);
    state.free_from = free_from;
    state.known_in = era;
    return 0L;
  };
  return (is_regular_file(fd) ? guarded(note, remember) : remember()) == 0;
}

bool needs_no_note(DescriptorState& state, int fd, off_t offset, std::size_t bytes) {
  if (state.known_in != descriptor_era) return false;
  const std::uint64_t free_from = state.free_from;
  if (free_from == kCountsAppends)
    return bytes <= INT32_MAX && (state.may_append -= static_cast<std::int64_t>(bytes)) >= 0;
  return free_from == 0 || (offset < 0 ? position_of(fd) : offset) >= free_from;
}

// A file that is open only for writing is noted now, so that its growth need not wait for a sync. So is one that a
// parked thread is about to write without asking again.
void note_open_file(Recorder& recorder, int fd, int flags, const struct stat& status) {
  const DescriptorState& state = state_of(fd);
  const bool appends = (flags & O_APPEND) != 0;
  const bool at_offset = state.writes_at_offset != 0 || state.has_late_writes;
  const bool at_position = state.writes_at_position != 0;
  const std::uint64_t position = position_of(fd);
  const bool at_the_end = position >= Span::of(0, status.st_size).end;
  if (at_offset || at_position) {
    const bool overwrites = !appends && (at_offset || !at_the_end);
    recorder.before_write(fd, {}, overwrites ? Recorder::Unseen::kBeingWritten : Recorder::Unseen::kNot);
  } else if (appends) {
    recorder.note_held(fd);
  } else if ((flags & O_ACCMODE) == O_WRONLY && (state.written || at_the_end)) {
    recorder.before_write(fd, {});
  } else if (state.written || time_of(status.st_mtim) > process_began) {  // so not an input
    const std::uint64_t length = status.st_size;
    recorder.note_watched(fd, {.kind = state.written ? Kind::kWritten : Kind::kSuspect,
                               .number = length,
                               .fingerprint = fingerprint_of(fd, length),
                               .modified = time_of(status.st_mtim)});
  }
}

}  // namespace

void start_watching_descriptors() {
  process_began = read_clock(CLOCK_REALTIME);
  forget_all_descriptors();
}

bool watch_descriptor(int fd) {
  const std::optional<struct statx> status = quick_status(fd, STATX_SIZE | STATX_MTIME);
  if (!status || !S_ISREG(status->stx_mode)) return false;
  if (!is_cached(fd)) return true;
  DescriptorState& state = state_of(fd);
  state.length = status->stx_size;
  state.modified = time_of(status->stx_mtime);
  state.inode = status->stx_ino;
  return true;
}

void before_close(int fd) {
  const DescriptorState& state = state_of(fd);
  if (state.inode != 0 && !state.written && may_be_noting()) {
    const std::optional<struct statx> now = quick_status(fd, STATX_SIZE | STATX_MTIME);
    if (now && now->stx_ino == state.inode &&
        (now->stx_size != state.length || time_of(now->stx_mtime) != state.modified)) {
      note_first([&](Recorder& recorder) {
        recorder.note_watched(fd, {.kind = Kind::kSuspect, .number = state.length, .modified = state.modified});
      });
    }
  }
  forget_descriptor(fd);
}

void after_fcntl(int command, int result) {
  if (command == F_DUPFD || command == F_DUPFD_CLOEXEC) forget_descriptor(result);
  if (command == F_SETFL) forget_all_descriptors();  // O_APPEND may have changed, for all duplicates
}

void forget_descriptor(int fd) {
  if (!is_cached(fd)) return;
  DescriptorState& state = state_of(fd);
  state.known_in.store(0, std::memory_order_relaxed);
  // What is kept about writes must outlive the closing of a descriptor by a child of vfork().
  if ((state.inode != 0 || state.has_late_writes) && !is_tracked_process()) return;
  state.written.store(false, std::memory_order_relaxed);
  state.has_late_writes.store(false, std::memory_order_relaxed);
  state.inode.store(0, std::memory_order_relaxed);
}

void forget_all_descriptors() { ++descriptor_era; }

bool begin_write(int fd, off_t offset, std::size_t bytes) {
  DescriptorState& state = state_of(fd);
  ++state.writes(offset);
  state.written.store(true, std::memory_order_relaxed);
  if (!may_be_noting() || bytes == 0 || needs_no_note(state, fd, offset, bytes)) return true;
  if (note_own_write(fd, offset, bytes)) return true;
  end_write(fd, offset);
  return false;
}

void end_write(int fd, off_t offset) { --state_of(fd).writes(offset); }

void expect_late_writes(int fd) { state_of(fd).has_late_writes = true; }

std::set<std::string> note_open_files(Recorder& recorder) {
  std::set<std::string> writable;
  for (const int fd : Caller().descriptors()) {
    const long flags = arch::syscall(SYS_fcntl, fd, F_GETFL);
    struct stat status {};
    if (flags < 0 || (flags & O_ACCMODE) == O_RDONLY || arch::syscall(SYS_fstat, fd, &status) != 0) continue;
    if (!S_ISREG(status.st_mode) || status.st_nlink == 0) continue;
    writable.insert(name_of(fd));
    note_open_file(recorder, fd, static_cast<int>(flags), status);
    watch_descriptor(fd);
  }
  return writable;
}

}  // namespace belay::snapshot::rollback
