#include "snapshot/rollback/rank/noted_call.h"

#include <sys/mman.h>

#include <arch/context.h>
#include <cstdio>

#include "snapshot/identity.h"
#include "snapshot/rollback/rank/descriptors.h"
#include "snapshot/rollback/rank/tracker.h"

namespace belay::snapshot::rollback {
namespace {

long make_call(const Call& call) { return arch::belay_rewindable_syscall(call.number, call.arguments); }

// Keeps the list of what the next checkpoint must sync.
long make_listed_call(const Call& call, const Effect& effect) {
  using enum Effect::Action;
  const bool by_name = effect.target.path != nullptr && effect.action != kOpen;
  const std::string name = by_name ? Caller().name_of(effect.target) : "";
  const std::string old_name = effect.action == kRename ? Caller().name_of(effect.source) : "";
  const long result = make_call(call);
  if (result < 0) return result;
  if (effect.action == kOpen) {
    forget_descriptor(static_cast<int>(result));
    note_opened(static_cast<int>(result), true);
  } else if (effect.action == kRemoveFile || effect.action == kRemoveFolder) {
    note_removed(name);
  } else if (effect.action == kRename) {
    note_moved(old_name, name);
    if ((effect.flags & RENAME_EXCHANGE) != 0) note_unsynced(old_name);
  } else {
    note_unsynced(name);
  }
  return result;
}

long make_guarded_call(const Call& call, const Effect& effect) {
  return guarded([&](Recorder& recorder) { note_effect(recorder, effect, {}); },
                 [&] { return make_listed_call(call, effect); });
}

bool creates_exclusively(const Effect& effect) { return (effect.flags & O_CREAT) != 0 && (effect.flags & O_EXCL) != 0; }

// libc's syscall(). What concerns mappings and descriptors goes where the function of that name would.
long call_for_application(const Call& call) {
  const long* const a = call.arguments;
  const int fd = static_cast<int>(a[0]);
  void* const address = reinterpret_cast<void*>(a[0]);
  switch (call.number) {
    case SYS_mmap:
      return reinterpret_cast<long>(
          mmap(address, a[1], static_cast<int>(a[2]), static_cast<int>(a[3]), static_cast<int>(a[4]), a[5]));
    case SYS_mprotect: return mprotect(address, a[1], static_cast<int>(a[2]));
    case SYS_mremap: return reinterpret_cast<long>(mremap(address, a[1], a[2], static_cast<int>(a[3]), a[4]));
    case SYS_close:
      if (is_interval_descriptor(fd)) return as_libc_result(-EBADF);
      before_close(fd);
      break;
    default: break;
  }
  const long result = noted_call(call);
  if (call.number == SYS_fcntl) after_fcntl(static_cast<int>(a[1]), static_cast<int>(result));
  if (call.number == SYS_dup || call.number == SYS_dup2 || call.number == SYS_dup3)
    forget_descriptor(static_cast<int>(result));
  return result;
}

[[gnu::constructor]] void filter_libcs_syscall() {
  syscall_filter = [](long number, const long(&a)[6]) -> long {
    const long result = call_for_application({number, {a[0], a[1], a[2], a[3], a[4], a[5]}});
    return result == -1 ? -errno : result;
  };
}

}  // namespace

long noted_call(const Call& call) {
  const Effect effect = effect_of(call, {});
  const auto make = [&] { return as_libc_result(make_call(call)); };
  switch (effect.action) {
    case Effect::kNothing: return make();
    case Effect::kWrite: return write_with_notes(effect.target.fd, effect.offset, effect.bytes, make);
    case Effect::kOpen: return open_with_notes(call, [&] { return static_cast<int>(make()); });
    case Effect::kSubmit: return note_before(call) ? make() : -1;  // no checkpoint is taken while it has a context
    default: return make_guarded_call(call, effect);
  }
}

bool note_before(const Call& call) {
  const Effect effect = effect_of(call, {});
  return effect.action == Effect::kNothing ||
         note_first([&](Recorder& recorder) { note_effect(recorder, effect, {}); });
}

int open_with_notes(const Call& call, Borrowed<int> open) {
  const Effect effect = effect_of(call, {});
  if (effect.action == Effect::kNothing) return open();
  if (creates_exclusively(effect)) return static_cast<int>(make_guarded_call(call, effect));
  bool creates = false;
  std::uint32_t interval = 0;
  const auto note = [&](Recorder& recorder) {
    creates = note_effect(recorder, effect, {});
    interval = interval_number();
  };
  if (!note_first(note)) return -1;
  const int fd = open();
  if (fd < 0) return fd;
  forget_descriptor(fd);
  guarded([](Recorder&) {},
          [&] {
            note_opened(fd, creates && interval == interval_number());
            return 0L;
          });
  return fd;
}

}  // namespace belay::snapshot::rollback
