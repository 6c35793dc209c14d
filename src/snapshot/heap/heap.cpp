#include "snapshot/heap/heap.h"

#include <pthread.h>
#include <sys/mman.h>

#include <arch/cpu.h>
#include <arch/syscall.h>
#include <algorithm>
#include <atomic>
#include <bit>

namespace belay::snapshot::heap {
namespace {

struct Header {
  std::size_t bytes;  // of the whole block; in front of an over-aligned address, the distance back to the real one
  union {
    Header* next_free;
    bool forwards;
  };
};

constexpr std::size_t kSlabBytes = 1 << 20;
constexpr std::size_t kLargestSmall = 128 << 10;
constexpr std::size_t kLargestCached = 16 << 20;
constexpr std::size_t kCacheBytes = 64 << 20;
constexpr std::size_t kLargestRequest = std::size_t{1} << 60;

constexpr std::size_t round_up(std::size_t bytes, std::size_t unit) { return (bytes + unit - 1) & ~(unit - 1); }

// Classes are 16 bytes apart up to 128, and then a quarter of a power of two.
constexpr int class_shift(std::size_t bytes) { return static_cast<int>(std::bit_width((bytes - 1) | 64)) - 3; }
constexpr std::size_t class_bytes(std::size_t bytes) { return round_up(bytes, std::size_t{1} << class_shift(bytes)); }
constexpr std::size_t class_of(std::size_t bytes) {
  return (class_shift(bytes) - 4) * 4 + ((bytes - 1) >> class_shift(bytes));
}

// After each single store the lists are usable, if short of a block, so the child of a fork can just take the lock.
struct State {
  std::atomic<std::uintptr_t> owner;
  Scratch* scratch;
  std::atomic<char*> slab_cursor;
  std::atomic<char*> slab_end;
  std::size_t cached_bytes;
  std::atomic<bool> fork_handled;
  std::atomic<Header*> free[class_of(kLargestCached) + 1];
};
constinit State state{};

// Not held if this thread has it already, which means that a signal handler has interrupted the heap.
class Lock {
 public:
  Lock() {
    const std::uintptr_t self = arch::thread_pointer();
    for (int turn = 0;; ++turn) {
      std::uintptr_t owner = 0;
      held_ = state.owner.compare_exchange_strong(owner, self, std::memory_order_acquire);
      if (held_ || owner == self) return;
      turn < 100 ? arch::relax() : void(arch::syscall(SYS_sched_yield));
    }
  }
  Lock(const Lock&) = delete;
  ~Lock() {
    if (held_) state.owner.store(0, std::memory_order_release);
  }
  explicit operator bool() const { return held_; }

 private:
  bool held_ = false;
};

char* map_pages(std::size_t bytes) {
  const long address = arch::syscall(SYS_mmap, 0, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return address < 0 ? nullptr : reinterpret_cast<char*>(address);
}

Header* pop(std::atomic<Header*>& list) {
  Header* block = list.load(std::memory_order_relaxed);
  if (!block) return nullptr;
  list.store(block->next_free, std::memory_order_release);
  if (block->bytes > kLargestSmall) state.cached_bytes -= block->bytes;
  return block;
}

Header* cut_from_slab(std::size_t bytes) {
  char* block = state.slab_cursor.load(std::memory_order_relaxed);
  char* end = state.slab_end.load(std::memory_order_relaxed);
  if (end - block < static_cast<std::ptrdiff_t>(bytes)) {
    if (!(block = map_pages(kSlabBytes))) return nullptr;
    state.slab_end = nullptr;
    state.slab_cursor = block;
    state.slab_end = block + kSlabBytes;
  }
  state.slab_cursor.store(block + bytes, std::memory_order_release);
  return reinterpret_cast<Header*>(block);
}

Header* take(std::size_t bytes) {
  if (state.scratch) return static_cast<Header*>(state.scratch->allocate(bytes));
  if (!state.fork_handled.load(std::memory_order_relaxed) && !state.fork_handled.exchange(true)) {
    pthread_atfork(nullptr, nullptr, [] { state.owner = 0; });
  }
  if (bytes <= kLargestCached) {
    if (const Lock lock; lock) {
      if (Header* block = pop(state.free[class_of(bytes)])) return block;
      if (bytes <= kLargestSmall) return cut_from_slab(bytes);
    }
  }
  return reinterpret_cast<Header*>(map_pages(bytes));
}

bool recycle(Header* block) {
  const bool large = block->bytes > kLargestSmall;
  const Lock lock;
  if (!lock || block->bytes > kLargestCached || (large && state.cached_bytes + block->bytes > kCacheBytes))
    return false;
  if (large) state.cached_bytes += block->bytes;
  std::atomic<Header*>& list = state.free[class_of(block->bytes)];
  block->next_free = list.load(std::memory_order_relaxed);
  list.store(block, std::memory_order_release);
  return true;
}

}  // namespace

void* allocate(std::size_t bytes, std::size_t alignment) noexcept {
  if (bytes > kLargestRequest) return nullptr;
  bytes = std::max<std::size_t>(bytes, 1) + std::max(alignment, sizeof(Header));
  bytes = bytes <= kLargestCached ? class_bytes(bytes) : round_up(bytes, arch::kPageSize);
  Header* block = take(bytes);
  if (!block) return nullptr;
  block->bytes = bytes;
  block->forwards = false;
  const auto plain = reinterpret_cast<std::uintptr_t>(block + 1);
  auto* aligned = reinterpret_cast<Header*>(round_up(plain, alignment));
  if (aligned != block + 1) {
    aligned[-1].bytes = reinterpret_cast<std::uintptr_t>(aligned) - plain;
    aligned[-1].forwards = true;
  }
  return aligned;
}

void release(void* block) noexcept {
  if (!block || state.scratch) return;
  Header* header = static_cast<Header*>(block) - 1;
  if (header->forwards) header -= header->bytes / sizeof(Header);
  if (!recycle(header) && header->bytes > kLargestSmall) arch::syscall(SYS_munmap, header, header->bytes);
}

bool interrupted() noexcept { return state.owner.load(std::memory_order_relaxed) == arch::thread_pointer(); }

void trim() noexcept {
  const Lock lock;
  if (!lock) return;
  for (std::size_t index = class_of(4 * arch::kPageSize); index <= class_of(kLargestSmall); ++index) {
    for (Header* block = state.free[index]; block; block = block->next_free) {
      const auto start = reinterpret_cast<std::uintptr_t>(block);
      const std::uintptr_t first = round_up(start + sizeof(Header), arch::kPageSize);
      arch::syscall(SYS_madvise, first, (start + block->bytes - first) & ~(arch::kPageSize - 1), MADV_DONTNEED);
    }
  }
  for (std::size_t index = class_of(kLargestSmall) + 1; index <= class_of(kLargestCached); ++index) {
    while (Header* block = pop(state.free[index])) arch::syscall(SYS_munmap, block, block->bytes);
  }
}

Scratch::~Scratch() {
  while (Extent* extent = extents_) {
    extents_ = extent->next;
    arch::syscall(SYS_munmap, extent, extent->bytes);
  }
}

void* Scratch::allocate(std::size_t bytes) noexcept {
  bytes = round_up(bytes, sizeof(Extent));
  if (!extents_ || used_ + bytes > extents_->bytes) {
    const std::size_t size = round_up(bytes + sizeof(Extent), 4 * kSlabBytes);
    auto* extent = reinterpret_cast<Extent*>(map_pages(size));
    if (!extent) return nullptr;
    *extent = {extents_, size};
    extents_ = extent;
    used_ = sizeof(Extent);
  }
  used_ += bytes;
  return reinterpret_cast<char*>(extents_) + used_ - bytes;
}

void divert(Scratch* scratch) noexcept { state.scratch = scratch; }

}  // namespace belay::snapshot::heap
