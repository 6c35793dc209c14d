// The notes that each effect of a system call needs.
#include <linux/aio_abi.h>
#include <unistd.h>

#include <cstdio>

#include "snapshot/rollback/undo/calls.h"

namespace belay::snapshot::rollback {
namespace {

constexpr Span kWholeFile{0, kEndOfAnyFile};

// Creating a file through a link that leads nowhere creates it where the link points.
std::string follow_links(std::string name) {
  constexpr int kMostLinks = 40;
  for (int links = 0; links < kMostLinks && !name.empty(); ++links) {
    const std::string target = link_target(name);
    if (target.empty()) break;
    name = canonical_name(AT_FDCWD, (target.starts_with('/') ? target : join(parent_path(name), target)).c_str());
  }
  return name;
}

bool note_open(Recorder& recorder, const Target& target, int flags, const Caller& caller) {
  if ((flags & O_CREAT) != 0 && (flags & O_EXCL) != 0) {
    recorder.before_name_change(caller.name_of(target), Recorder::Change::kCreate);
    return true;
  }
  const Caller::Reached file = caller.reach(target);
  if (file.fd < 0) {
    if (errno != ENOENT || (flags & O_CREAT) == 0) return false;
    recorder.before_name_change(follow_links(caller.name_of(target)), Recorder::Change::kCreate);
    return true;
  }
  const bool appends = (flags & O_APPEND) != 0;
  // Fortran opens even its input for reading and writing, so that alone does not make a file the job's.
  if ((flags & O_TRUNC) == 0 && !appends && (flags & O_ACCMODE) != O_WRONLY && !recorder.has_unseen_writes)
    return false;
  if (arch::syscall(SYS_faccessat, AT_FDCWD, descriptor_path(file.fd).c_str(), W_OK) != 0) return false;
  if ((flags & O_TRUNC) != 0 || recorder.has_unseen_writes) {
    recorder.before_write(file.fd, appends && (flags & O_TRUNC) == 0 ? Span() : kWholeFile);
  } else {
    recorder.before_append(file.fd, 0);
  }
  return false;
}

void note_rename(Recorder& recorder, const std::string& from, const std::string& to, int flags) {
  using enum Recorder::Change;
  if (from.empty() || to.empty() || !status_of(from)) return;
  recorder.before_name_change(from, kMove);
  recorder.before_name_change(to, (flags & RENAME_EXCHANGE) != 0    ? kMove
                                  : (flags & RENAME_NOREPLACE) != 0 ? kCreate
                                                                    : kReplace);
}

void note_requests(Recorder& recorder, const iocb* const* list, std::uint64_t count, const Caller& caller) {
  const iocb* address = nullptr;
  iocb request{};
  for (std::uint64_t i = 0; i < count; ++i) {
    if (!caller.peek(list + i, &address, sizeof address) || !caller.peek(address, &request, sizeof request)) return;
    const auto* parts = reinterpret_cast<const iovec*>(request.aio_buf);
    const std::uint64_t bytes = request.aio_lio_opcode == IOCB_CMD_PWRITE ? request.aio_nbytes
                                : request.aio_lio_opcode == IOCB_CMD_PWRITEV
                                    ? total_bytes(parts, static_cast<long>(request.aio_nbytes), caller)
                                    : 0;
    if (bytes != 0) note_write(recorder, static_cast<int>(request.aio_fildes), request.aio_offset, bytes, caller);
  }
}

bool is_lack_of_room(std::string_view why) {
  return why.ends_with(errno_text(ENOSPC)) || why.ends_with(errno_text(EDQUOT));
}

}  // namespace

void prepare_for_unseen_writes(Recorder& recorder, const Caller& caller) {
  for (const int fd : caller.descriptors()) {
    const Caller::Access access = caller.access(fd);
    if (access.writes) recorder.before_write(caller.reach({fd}).fd, access.appends ? Span() : kWholeFile);
  }
  recorder.has_unseen_writes = true;
}

std::uint64_t note_write(Recorder& recorder, int fd, off_t offset, std::uint64_t bytes, const Caller& caller) {
  const Caller::Reached file = caller.reach({fd});
  if (bytes == 0 || !is_regular_file(file.fd)) return 0;
  const Caller::Access access = caller.access(fd);
  if (!access.writes) return 0;
  if (access.appends) return recorder.before_append(file.fd, bytes) ? 0 : kCountsAppends;
  return recorder.before_write(file.fd, Span::of(offset < 0 ? access.position : offset, bytes));
}

bool note_effect(Recorder& recorder, const Effect& effect, const Caller& caller) {
  using enum Effect::Action;
  const Target& target = effect.target;
  const auto change_name = [&](Recorder::Change change) {
    recorder.before_name_change(caller.name_of(target), change);
  };
  switch (effect.action) {
    case kNothing: break;
    case kOpen: return note_open(recorder, target, effect.flags, caller);
    case kWrite: note_write(recorder, target.fd, effect.offset, effect.bytes, caller); break;
    case kChange:
      if (target.path == nullptr && !caller.access(target.fd).writes) break;
      [[fallthrough]];
    case kTouch: recorder.before_write(caller.reach(target).fd, Span::of(effect.offset, effect.bytes)); break;
    case kAttributes:
      if (const Caller::Reached file = caller.reach(target); quick_status(file.fd))
        recorder.before_new_attributes(file.fd);
      break;
    case kLink:
      // Changes through the new name must be traced to the old one.
      recorder.before_write(caller.reach(effect.source).fd, {});
      [[fallthrough]];
    case kCreate: change_name(Recorder::Change::kCreate); break;
    case kRemoveFile: change_name(Recorder::Change::kRemoveFile); break;
    case kRemoveFolder: change_name(Recorder::Change::kRemoveFolder); break;
    case kRename: note_rename(recorder, caller.name_of(effect.source), caller.name_of(target), effect.flags); break;
    case kSubmit:
      note_requests(recorder, reinterpret_cast<const iocb* const*>(effect.offset), effect.bytes, caller);
      break;
    case kRing:
      recorder.begin_blind_spell("it used io_uring");
      prepare_for_unseen_writes(recorder, caller);
      break;
  }
  return false;
}

int insist_on_notes(Borrowed<std::string> attempt) {
  constexpr int kRetries = 600;
  constexpr timespec kRetryPause{0, 100'000'000};
  for (int tries = 0;; ++tries) {
    const std::string why = attempt();
    if (why.empty()) return 0;
    if (!is_lack_of_room(why) || tries == kRetries) {
      report(why +
             "; a change to a file is refused, since a restart could not undo it. --exclude PATH lets it through");
      return is_lack_of_room(why) ? ENOSPC : EIO;
    }
    if (tries == 1) report(why + "; waiting up to a minute for room before a file is changed");
    arch::syscall(SYS_clock_nanosleep, CLOCK_MONOTONIC, 0, &kRetryPause, nullptr);
  }
}

}  // namespace belay::snapshot::rollback
