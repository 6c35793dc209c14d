#include "snapshot/restorer/arena.h"

#include <malloc.h>
#include <sys/mman.h>

#include <arch/syscall.h>
#include <algorithm>
#include <cstdlib>
#include <cstring>

namespace belay::snapshot::restorer {
namespace {

constexpr std::size_t kArenaStep = 4 << 20;
constexpr std::size_t kBlockHeader = 16;  // holds the size, for realloc

alignas(16) char first_blocks[256 << 10];
constinit char* arena_cursor = first_blocks;
constinit char* arena_end = first_blocks + sizeof first_blocks;
constinit char* moved_to = nullptr;

bool grow_arena(std::size_t bytes) {
  bytes = (bytes / kArenaStep + 1) * kArenaStep;
  const int placement = moved_to ? MAP_FIXED_NOREPLACE : 0;
  const long address = arch::syscall(SYS_mmap, moved_to ? arena_end : nullptr, bytes, PROT_READ | PROT_WRITE,
                                     MAP_PRIVATE | MAP_ANONYMOUS | placement, -1, 0);
  if (address < 0) return false;
  if (!moved_to) arena_cursor = reinterpret_cast<char*>(address);
  arena_end = reinterpret_cast<char*>(address) + bytes;
  return true;
}

// The block is zeroed, since no memory is used twice.
void* take_block(std::size_t bytes, std::size_t alignment) {
  alignment = std::max(alignment, kBlockHeader);
  if (bytes > std::size_t{1} << 46) return nullptr;
  const std::size_t needed = bytes + alignment + kBlockHeader;
  if (static_cast<std::size_t>(arena_end - arena_cursor) < needed && !grow_arena(needed)) return nullptr;
  char* block = arena_cursor + kBlockHeader;
  block += -reinterpret_cast<std::uintptr_t>(block) % alignment;
  std::memcpy(block - kBlockHeader, &bytes, sizeof bytes);
  arena_cursor = block + bytes;
  return block;
}

void* resize_block(void* old, std::size_t bytes) {
  void* block = take_block(bytes, 1);
  if (!block || !old) return block;
  std::size_t old_bytes = 0;
  std::memcpy(&old_bytes, static_cast<char*>(old) - kBlockHeader, sizeof old_bytes);
  return std::memcpy(block, old, std::min(bytes, old_bytes));
}

}  // namespace

void move_arena(std::uintptr_t address) { moved_to = arena_cursor = arena_end = reinterpret_cast<char*>(address); }

Range arena_range() {
  return {reinterpret_cast<std::uintptr_t>(moved_to), reinterpret_cast<std::uintptr_t>(arena_end)};
}

extern "C" {
void* malloc(std::size_t bytes) noexcept { return take_block(bytes, 1); }
void* calloc(std::size_t count, std::size_t size) noexcept {
  std::size_t bytes = 0;
  return __builtin_mul_overflow(count, size, &bytes) ? nullptr : take_block(bytes, 1);
}
void* realloc(void* old, std::size_t bytes) noexcept { return resize_block(old, bytes); }
void* aligned_alloc(std::size_t alignment, std::size_t bytes) noexcept { return take_block(bytes, alignment); }
void* memalign(std::size_t alignment, std::size_t bytes) noexcept { return take_block(bytes, alignment); }
void free(void*) noexcept {}
}

}  // namespace belay::snapshot::restorer
