// The table of system calls.
#include "snapshot/rollback/undo/calls.h"

#include <linux/fs.h>
#include <sys/mman.h>
#include <sys/uio.h>

#include <arch/kernel_abi.h>
#include <array>
#include <climits>

namespace belay::snapshot::rollback {
namespace {

using enum Effect::Action;

// A call's arguments, by their positions.
class Arguments {
 public:
  Arguments(const Call& call, const Caller& caller) : values_(call.arguments), caller_(caller) {}

  long operator[](int at) const { return values_[at]; }
  int integer(int at) const { return static_cast<int>(values_[at]); }

  Target descriptor(int at) const { return {integer(at)}; }
  Target path(int at, bool follows_link = true) const { return {AT_FDCWD, address<char>(at), follows_link}; }
  Target path_in_folder(int at, long flags = 0) const {
    return {integer(at), address<char>(at + 1), (flags & AT_SYMLINK_NOFOLLOW) == 0};
  }

  template <class T>
  T pointed_to(int at, T otherwise = {}) const {
    T value{};
    return caller_.peek(address<T>(at), &value, sizeof value) ? value : otherwise;
  }

  // Of the vector there, whose length follows.
  std::uint64_t vector_bytes(int at) const { return total_bytes(address<iovec>(at), values_[at + 1], caller_); }

 private:
  template <class T>
  const T* address(int at) const {
    return reinterpret_cast<const T*>(values_[at]);
  }

  const long* values_;
  const Caller& caller_;
};

Effect writes(Target file, off_t offset, std::uint64_t bytes) {
  return {.action = kWrite, .target = file, .offset = offset, .bytes = bytes};
}

Effect changes(Target file, off_t offset = 0, std::uint64_t bytes = 0) {
  return {.action = kChange, .target = file, .offset = offset, .bytes = bytes};
}

Effect opens(Target file, long flags) {
  const bool has_no_name = (flags & O_PATH) != 0 || (flags & O_TMPFILE) == O_TMPFILE;
  if (has_no_name || (flags & kOpenFlagsThatWrite) == 0 || file.path == nullptr) return {};
  file.follows_link = (flags & O_NOFOLLOW) == 0;
  return {.action = kOpen, .target = file, .flags = static_cast<int>(flags)};
}

Effect allocates(const Arguments& a) {
  if ((a[1] & (FALLOC_FL_COLLAPSE_RANGE | FALLOC_FL_INSERT_RANGE)) != 0)
    return changes(a.descriptor(0), a[2], kEndOfAnyFile);
  const bool only_grows = (a[1] & ~(FALLOC_FL_KEEP_SIZE | FALLOC_FL_UNSHARE_RANGE)) == 0;
  return changes(a.descriptor(0), a[2], only_grows ? 0 : a[3]);
}

Effect controls(const Arguments& a) {
  const auto request = static_cast<std::uint32_t>(a[1]);
  if (request == FICLONE) return changes(a.descriptor(0), 0, kEndOfAnyFile);
  if (request != FICLONERANGE) return {};
  const auto range = a.pointed_to<file_clone_range>(2);
  return changes(a.descriptor(0), static_cast<off_t>(range.dest_offset),
                 range.src_length != 0 ? range.src_length : kEndOfAnyFile);
}

// What the mapping may yet become, by mprotect() and mremap().
Effect maps(const Arguments& a) {
  const bool of_a_file = (a[3] & MAP_SHARED) != 0 && (a[3] & MAP_ANONYMOUS) == 0;
  return of_a_file ? changes(a.descriptor(4), a[5], kEndOfAnyFile) : Effect();
}

Effect links(const Arguments& a) {
  const bool follows_link = (a[4] & AT_SYMLINK_FOLLOW) != 0;
  return {kLink, a.path_in_folder(2), a.path_in_folder(0, follows_link ? 0 : AT_SYMLINK_NOFOLLOW)};
}

struct Row {
  CallFilter filter;
  Effect (*effect)(const Arguments&);
};

#define BELAY_EFFECT(...) []([[maybe_unused]] const Arguments& a) -> Effect { return __VA_ARGS__; }

constexpr Row kRows[] = {
    {{SYS_write}, BELAY_EFFECT(writes(a.descriptor(0), kAtPosition, a[2]))},
    {{SYS_pwrite64}, BELAY_EFFECT(writes(a.descriptor(0), a[3], a[2]))},
    {{SYS_writev}, BELAY_EFFECT(writes(a.descriptor(0), kAtPosition, a.vector_bytes(1)))},
    {{SYS_pwritev}, BELAY_EFFECT(writes(a.descriptor(0), a[3], a.vector_bytes(1)))},
    {{SYS_pwritev2}, BELAY_EFFECT(writes(a.descriptor(0), a[3], a.vector_bytes(1)))},
    {{SYS_sendfile}, BELAY_EFFECT(writes(a.descriptor(0), kAtPosition, a[3]))},
    {{SYS_copy_file_range}, BELAY_EFFECT(writes(a.descriptor(2), a.pointed_to(3, kAtPosition), a[4]))},
    {{SYS_splice}, BELAY_EFFECT(writes(a.descriptor(2), a.pointed_to(3, kAtPosition), a[4]))},
    {{SYS_io_submit},
     BELAY_EFFECT({.action = kSubmit, .offset = a[2], .bytes = static_cast<std::uint64_t>(std::max(a[1], 0L))})},
    {{SYS_io_uring_setup}, BELAY_EFFECT({kRing})},

    {{SYS_truncate}, BELAY_EFFECT(changes(a.path(0), a[1], kEndOfAnyFile))},
    {{SYS_ftruncate}, BELAY_EFFECT(changes(a.descriptor(0), a[1], kEndOfAnyFile))},
    {{SYS_fallocate}, allocates},
    {{SYS_ioctl, 1, IOC_IN}, controls},
    {{SYS_mmap, 3, MAP_SHARED}, maps},
    {{SYS_utime}, BELAY_EFFECT({kTouch, a.path(0)})},
    {{SYS_utimes}, BELAY_EFFECT({kTouch, a.path(0)})},
    {{SYS_futimesat}, BELAY_EFFECT({kTouch, a.path_in_folder(0)})},
    {{SYS_utimensat}, BELAY_EFFECT({kTouch, a.path_in_folder(0, a[3])})},

    {{SYS_chmod}, BELAY_EFFECT({kAttributes, a.path(0)})},
    {{SYS_fchmod}, BELAY_EFFECT({kAttributes, a.descriptor(0)})},
    {{SYS_fchmodat}, BELAY_EFFECT({kAttributes, a.path_in_folder(0)})},
    {{arch::kFchmodat2}, BELAY_EFFECT({kAttributes, a.path_in_folder(0, a[3])})},
    {{SYS_chown}, BELAY_EFFECT({kAttributes, a.path(0)})},
    {{SYS_lchown}, BELAY_EFFECT({kAttributes, a.path(0, false)})},
    {{SYS_fchown}, BELAY_EFFECT({kAttributes, a.descriptor(0)})},
    {{SYS_fchownat}, BELAY_EFFECT({kAttributes, a.path_in_folder(0, a[4])})},
    {{SYS_setxattr}, BELAY_EFFECT({kAttributes, a.path(0)})},
    {{SYS_lsetxattr}, BELAY_EFFECT({kAttributes, a.path(0, false)})},
    {{SYS_fsetxattr}, BELAY_EFFECT({kAttributes, a.descriptor(0)})},
    {{SYS_removexattr}, BELAY_EFFECT({kAttributes, a.path(0)})},
    {{SYS_lremovexattr}, BELAY_EFFECT({kAttributes, a.path(0, false)})},
    {{SYS_fremovexattr}, BELAY_EFFECT({kAttributes, a.descriptor(0)})},

    {{SYS_open, 1, kOpenFlagsThatWrite}, BELAY_EFFECT(opens(a.path(0), a[1]))},
    {{SYS_openat, 2, kOpenFlagsThatWrite}, BELAY_EFFECT(opens(a.path_in_folder(0), a[2]))},
    {{SYS_openat2}, BELAY_EFFECT(opens(a.path_in_folder(0), a.pointed_to<long>(2)))},  // flags come first in open_how
    {{SYS_creat}, BELAY_EFFECT(opens(a.path(0), O_WRONLY | O_CREAT | O_TRUNC))},

    {{SYS_mkdir}, BELAY_EFFECT({kCreate, a.path(0)})},
    {{SYS_mkdirat}, BELAY_EFFECT({kCreate, a.path_in_folder(0)})},
    {{SYS_mknod}, BELAY_EFFECT({kCreate, a.path(0)})},
    {{SYS_mknodat}, BELAY_EFFECT({kCreate, a.path_in_folder(0)})},
    {{SYS_symlink}, BELAY_EFFECT({kCreate, a.path(1)})},
    {{SYS_symlinkat}, BELAY_EFFECT({kCreate, a.path_in_folder(1)})},
    {{SYS_link}, BELAY_EFFECT({kLink, a.path(1), a.path(0, false)})},
    {{SYS_linkat}, links},
    {{SYS_unlink}, BELAY_EFFECT({kRemoveFile, a.path(0)})},
    {{SYS_rmdir}, BELAY_EFFECT({kRemoveFolder, a.path(0)})},
    {{SYS_unlinkat}, BELAY_EFFECT({(a[2] & AT_REMOVEDIR) != 0 ? kRemoveFolder : kRemoveFile, a.path_in_folder(0)})},
    {{SYS_rename}, BELAY_EFFECT({kRename, a.path(1), a.path(0)})},
    {{SYS_renameat}, BELAY_EFFECT({kRename, a.path_in_folder(2), a.path_in_folder(0)})},
    {{SYS_renameat2}, BELAY_EFFECT({kRename, a.path_in_folder(2), a.path_in_folder(0), a.integer(4)})},
};

#undef BELAY_EFFECT

// Every futex and membarrier call of the process's passes through here, so finding the row is one look-up.
constexpr auto kRowByNumber = [] {
  std::array<const Row*, 512> rows{};
  for (const Row& row : kRows) rows[row.filter.number] = &row;
  return rows;
}();

const Row* row_of(long number) {
  return number >= 0 && number < std::ssize(kRowByNumber) ? kRowByNumber[number] : nullptr;
}

}  // namespace

std::uint64_t total_bytes(const iovec* parts, long count, const Caller& caller) {
  std::uint64_t total = 0;
  iovec part{};
  for (long i = 0; i < count && count <= IOV_MAX && parts != nullptr && caller.peek(parts + i, &part, sizeof part);
       ++i) {
    total += part.iov_len;
  }
  return total;
}

std::vector<CallFilter> calls_with_effects() {
  std::vector<CallFilter> filters;
  for (const Row& row : kRows) filters.push_back(row.filter);
  return filters;
}

bool has_effects(long number) { return row_of(number) != nullptr; }

Effect effect_of(const Call& call, const Caller& caller) {
  const Row* row = row_of(call.number);
  return row != nullptr ? row->effect(Arguments(call, caller)) : Effect();
}

}  // namespace belay::snapshot::rollback
