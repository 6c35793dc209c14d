// The interposers here make system calls themselves: allocators call them while they start up, which is no time for
// dlsym().
#include "snapshot/rollback/rank/mapping.h"

#include <arch/cpu.h>
#include <sys/mman.h>

#include <atomic>
#include <cstdarg>

#include "snapshot/proc/proc.h"
#include "snapshot/rollback/rank/hidden.h"
#include "snapshot/rollback/rank/tracker.h"

namespace belay::snapshot::rollback {
namespace {

// Most programs never map a file so that it could be written, and for those nothing here reads /proc.
constinit std::atomic<bool> may_have_mapped_files = false;

std::size_t whole_pages(std::size_t bytes) { return (bytes + arch::kPageSize - 1) & ~(arch::kPageSize - 1); }

template <class Action>
void for_each_mapped_file(const Recorder& recorder, Action action) {
  if (!may_have_mapped_files) return;
  for (const Mapping& mapping : parse_mappings(read_text(own_proc("maps")))) {
    if (!mapping.shared || !mapping.path.starts_with('/') || recorder.context().excludes(mapping.path)) continue;
    if (const auto file = File::try_open(mapping.path, O_PATH)) action(mapping, file->fd());
  }
}

template <class... Args>
long change_mapping(Borrowed<void, Recorder&> note, long call, Args... arguments) {
  if (!may_have_mapped_files || !may_be_noting()) return system_call(call, arguments...);
  return guarded(note, [&] { return arch::syscall(call, arguments...); });
}

}  // namespace

std::vector<std::string> note_mapped_files(Recorder& recorder) {
  std::vector<std::string> paths;
  for_each_mapped_file(recorder, [&](const Mapping& mapping, int fd) {
    if ((mapping.protection & PROT_WRITE) == 0) return;
    recorder.before_write(fd, {}, Recorder::Unseen::kMapped);
    paths.push_back(mapping.path);
  });
  return paths;
}

BELAY_EXPORT void* mmap(void* address, std::size_t bytes, int protection, int flags, int fd, off_t offset) noexcept {
  const auto map = [&] { return arch::syscall(SYS_mmap, address, bytes, protection, flags, fd, offset); };
  const auto status = (flags & MAP_SHARED) != 0 && (flags & MAP_ANONYMOUS) == 0 ? quick_status(fd) : std::nullopt;
  if (!status || !S_ISREG(status->stx_mode) || status->stx_nlink == 0 || !is_open_for_writing(fd)) {
    return reinterpret_cast<void*>(as_libc_result(map()));
  }
  may_have_mapped_files = true;
  const auto note = [&](Recorder& recorder) {
    if ((protection & PROT_WRITE) != 0) recorder.before_write(fd, Span::of(offset, whole_pages(bytes)));
  };
  return reinterpret_cast<void*>(guarded(note, map));
}

BELAY_EXPORT int mprotect(void* address, std::size_t bytes, int protection) noexcept {
  if ((protection & PROT_WRITE) == 0) return static_cast<int>(system_call(SYS_mprotect, address, bytes, protection));
  const auto note = [&](Recorder& recorder) {
    for_each_mapped_file(recorder, [&](const Mapping& mapping, int fd) {
      const Span pages = Span::of(reinterpret_cast<std::uintptr_t>(address), whole_pages(bytes))
                             .within({mapping.range.begin, mapping.range.end});
      if (pages.empty()) return;
      recorder.before_write(fd, Span::of(mapping.offset + pages.begin - mapping.range.begin, pages.size()));
    });
  };
  return static_cast<int>(change_mapping(note, SYS_mprotect, address, bytes, protection));
}

BELAY_EXPORT void* mremap(void* address, std::size_t bytes, std::size_t new_bytes, int flags, ...) noexcept {
  va_list rest;
  va_start(rest, flags);
  void* const target = (flags & (MREMAP_FIXED | MREMAP_DONTUNMAP)) != 0 ? va_arg(rest, void*) : nullptr;
  va_end(rest);
  const auto note = [&](Recorder& recorder) {
    const auto start = reinterpret_cast<std::uintptr_t>(address);
    for_each_mapped_file(recorder, [&](const Mapping& mapping, int fd) {
      if (!mapping.range.contains(start) || (mapping.protection & PROT_WRITE) == 0) return;
      const std::uint64_t offset = mapping.offset + start - mapping.range.begin;
      recorder.before_write(fd, {offset + whole_pages(bytes), offset + whole_pages(new_bytes)});
    });
  };
  return reinterpret_cast<void*>(change_mapping(note, SYS_mremap, address, bytes, new_bytes, flags, target));
}

BELAY_ALIAS(mmap64, mmap);

}  // namespace belay::snapshot::rollback
