#include "guest/arena.h"

#include <arch/cpu.h>
#include <arch/syscall.h>
#include <sys/mman.h>
#include <sys/shm.h>

#include <algorithm>
#include <cerrno>

#include "guest/guest.h"

namespace belay::guest::arena {
namespace {

struct Extent {
  std::uintptr_t begin;
  std::uintptr_t end;
};

constexpr std::size_t kMaxExtents = 65536;  // more than the kernel's default limit on mappings
constexpr std::size_t kHugePage = 2 << 20;
constexpr std::uintptr_t kHeapBegin = kArenaBegin + arch::kGuestBytes / 4 * 3;
constexpr int kPrivateMemory = MAP_PRIVATE | MAP_ANONYMOUS;

// One for each mapping, in ascending order. The table is the arena's first mapping.
Extent* extents = nullptr;
std::size_t extent_count = 0;
std::uintptr_t heap_end = kHeapBegin;

constexpr std::uintptr_t round_up(std::uintptr_t value, std::size_t unit = arch::kPageSize) {
  return (value + unit - 1) & ~(unit - 1);
}

bool fits(std::uintptr_t address, std::size_t bytes) { return in_arena(address) && bytes <= kArenaEnd - address; }

// One call splits at most two extents and adds one.
bool table_is_full() { return extent_count + 3 > kMaxExtents; }

void insert_extent(Extent* place, Extent extent) {
  Extent* const last = extents + extent_count++;
  std::copy_backward(place, last, last + 1);
  *place = extent;
}

// Takes a range out of the table, and returns the place where it would go.
Extent* carve(std::uintptr_t begin, std::uintptr_t end) {
  Extent* first = std::partition_point(extents, extents + extent_count, [&](Extent e) { return e.end <= begin; });
  if (first != extents + extent_count && first->begin < begin) {
    insert_extent(first + 1, {begin, first->end});
    first++->end = begin;
  }
  Extent* const last = extents + extent_count;
  Extent* const kept = std::partition_point(first, last, [&](Extent e) { return e.end <= end; });
  if (kept != last) kept->begin = std::max(kept->begin, end);
  extent_count = std::copy(kept, last, first) - extents;
  return first;
}

// Records what a system call mapped, if it did.
long claim(long address, std::size_t bytes) {
  if (address < 0) return address;
  const std::uintptr_t begin = address;
  const std::uintptr_t end = begin + round_up(bytes);
  insert_extent(carve(begin, end), {begin, end});
  arch::syscall(SYS_madvise, begin, end - begin, MADV_DONTFORK);
  return address;
}

// The lowest free range, or 0.
std::uintptr_t find_gap(std::size_t bytes) {
  if (bytes > kHeapBegin - kArenaBegin) return 0;
  const std::size_t alignment = bytes >= kHugePage ? kHugePage : arch::kPageSize;
  std::uintptr_t at = kArenaBegin;
  for (std::size_t i = 0; i < extent_count && at + bytes > extents[i].begin; ++i) {
    at = round_up(extents[i].end, alignment);
  }
  return at + bytes <= kHeapBegin ? at : 0;
}

}  // namespace

long open() {
  constexpr std::size_t kBytes = kMaxExtents * sizeof(Extent);
  const long table =
      arch::syscall(SYS_mmap, kArenaBegin, kBytes, PROT_READ | PROT_WRITE, kPrivateMemory | MAP_FIXED_NOREPLACE, -1, 0);
  if (table < 0) return table;
  extents = reinterpret_cast<Extent*>(table);
  claim(table, kBytes);
  return 0;
}

void unmap_all() {
  // From the top, so that the table goes last; neighbours go together.
  while (extent_count > 0) {
    Extent run = extents[--extent_count];
    while (extent_count > 0 && extents[extent_count - 1].end == run.begin) run.begin = extents[--extent_count].begin;
    arch::syscall(SYS_munmap, run.begin, run.end - run.begin);
  }
  forget();
}

void forget() {
  extents = nullptr;
  extent_count = 0;
  heap_end = kHeapBegin;
}

long mmap(std::uintptr_t address, std::size_t bytes, int protection, int flags, int fd, long offset) {
  if ((flags & (MAP_FIXED | MAP_FIXED_NOREPLACE)) == 0) {
    address = find_gap(bytes);
    flags |= MAP_FIXED_NOREPLACE;
  }
  if (!fits(address, bytes) || table_is_full()) return -ENOMEM;
  return claim(arch::syscall(SYS_mmap, address, bytes, protection, flags, fd, offset), bytes);
}

long munmap(std::uintptr_t address, std::size_t bytes) {
  if (!fits(address, bytes)) return -EINVAL;
  if (table_is_full()) return -ENOMEM;
  const long result = arch::syscall(SYS_munmap, address, bytes);
  if (result == 0) carve(address, address + round_up(bytes));
  return result;
}

long mremap(std::uintptr_t address, std::size_t bytes, std::size_t new_bytes, int flags, std::uintptr_t target) {
  if (!fits(address, std::max(bytes, new_bytes))) return -EINVAL;
  if (table_is_full()) return -ENOMEM;
  long result = -ENOMEM;
  if ((flags & MREMAP_FIXED) == 0) result = arch::syscall(SYS_mremap, address, bytes, new_bytes, 0);
  if (result == -ENOMEM && (flags & MREMAP_MAYMOVE) != 0) {
    if ((flags & MREMAP_FIXED) == 0) target = find_gap(new_bytes);
    if (!fits(target, new_bytes)) return -ENOMEM;
    result = arch::syscall(SYS_mremap, address, bytes, new_bytes, MREMAP_MAYMOVE | MREMAP_FIXED, target);
  }
  if (result >= 0) carve(address, address + round_up(bytes));
  return claim(result, new_bytes);
}

// The kernel's break is the application's. Refusing the call outright would break older versions of ld.so.
long brk(std::uintptr_t end) {
  const std::uintptr_t mapped = round_up(heap_end);
  const std::uintptr_t wanted = round_up(end);
  bool moved = end >= kHeapBegin && in_arena(end);
  if (moved && wanted > mapped) {
    moved = mmap(mapped, wanted - mapped, PROT_READ | PROT_WRITE, kPrivateMemory | MAP_FIXED_NOREPLACE, -1, 0) >= 0;
  } else if (moved && wanted < mapped) {
    moved = munmap(wanted, mapped - wanted) == 0;
  }
  if (moved) heap_end = end;
  return static_cast<long>(heap_end);
}

long shmat(int segment, std::uintptr_t address, int flags) {
  shmid_ds facts{};
  if (const long result = arch::syscall(SYS_shmctl, segment, IPC_STAT, &facts); result < 0) return result;
  if (address == 0) address = find_gap(facts.shm_segsz);
  if (!fits(address, facts.shm_segsz) || table_is_full()) return -ENOMEM;
  return claim(arch::syscall(SYS_shmat, segment, address, flags), facts.shm_segsz);
}

long shmdt(std::uintptr_t address) {
  const Extent* found = std::find_if(extents, extents + extent_count, [&](Extent e) { return e.begin == address; });
  return found == extents + extent_count ? -EINVAL : munmap(address, found->end - address);
}

std::byte* allocate(std::size_t bytes) {
  const long address = mmap(0, bytes, PROT_READ | PROT_WRITE, kPrivateMemory, -1, 0);
  return address < 0 ? nullptr : reinterpret_cast<std::byte*>(address);
}

}  // namespace belay::guest::arena
