#include "channel/test/arena.h"

#include <sanitizer/asan_interface.h>

#include <bit>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <new>
#include <utility>

namespace belay::channel::sim {
namespace {

constexpr std::size_t kArenaBytes = 8 << 20;

struct Prefix {
  std::size_t size_class;
  std::size_t bytes_in_use;
};
constexpr std::size_t kPrefix = sizeof(Prefix);

struct ArenaHead {
  std::size_t used;
  void* spare[31];
};

alignas(64) std::byte all_arenas[Arena::kMost][kArenaBytes];
std::byte* entered = nullptr;

Prefix& prefix_of(void* block) { return static_cast<Prefix*>(block)[-1]; }

// Tells AddressSanitizer, if there is one, how much of a block may be touched.
void* set_use(void* block, std::size_t bytes) {
  prefix_of(block).bytes_in_use = bytes;
  ASAN_POISON_MEMORY_REGION(block, (std::size_t{1} << prefix_of(block).size_class) - kPrefix);
  ASAN_UNPOISON_MEMORY_REGION(block, bytes);
  return block;
}

void renew_uses([[maybe_unused]] std::byte* arena) {
#if __has_feature(address_sanitizer)
  for (std::size_t at = sizeof(ArenaHead); at < reinterpret_cast<ArenaHead*>(arena)->used;) {
    const Prefix prefix = prefix_of(arena + at + kPrefix);
    set_use(arena + at + kPrefix, prefix.bytes_in_use);
    at += std::size_t{1} << prefix.size_class;
  }
#endif
}

void* allocate(std::size_t bytes) {
  if (!entered) return std::malloc(bytes);
  auto& head = *reinterpret_cast<ArenaHead*>(entered);
  const std::size_t size_class = std::bit_width(bytes + kPrefix);
  if (void* block = head.spare[size_class]) {
    ASAN_UNPOISON_MEMORY_REGION(block, sizeof block);
    head.spare[size_class] = *static_cast<void**>(block);
    return set_use(block, bytes);
  }
  std::byte* start = entered + head.used;
  head.used += std::size_t{1} << size_class;
  if (head.used > kArenaBytes) std::abort();
  ASAN_UNPOISON_MEMORY_REGION(start, kPrefix);
  return set_use(new (start) Prefix{size_class} + 1, bytes);
}

void deallocate(void* block) {
  const std::uintptr_t offset = reinterpret_cast<std::uintptr_t>(block) - reinterpret_cast<std::uintptr_t>(all_arenas);
  if (offset >= sizeof all_arenas) return std::free(block);
  auto& head = *reinterpret_cast<ArenaHead*>(all_arenas[offset / kArenaBytes]);
  const std::size_t size_class = prefix_of(block).size_class;
  const std::size_t room = (std::size_t{1} << size_class) - kPrefix;
  std::memset(set_use(block, room), 0xdd, room);  // so that a use after this shows
  *static_cast<void**>(block) = std::exchange(head.spare[size_class], block);
  set_use(block, 0);
}

}  // namespace

Arena::Arena(int index) : memory_(all_arenas[index]) { new (memory_) ArenaHead{sizeof(ArenaHead), {}}; }

std::string Arena::save(const std::vector<std::span<std::byte>>& blank) const {
  const std::size_t used = reinterpret_cast<const ArenaHead*>(memory_)->used;
  ASAN_UNPOISON_MEMORY_REGION(memory_, used);
  std::string image(reinterpret_cast<const char*>(memory_), used);
  renew_uses(memory_);
  for (const std::span<std::byte> part : blank) std::memset(image.data() + (part.data() - memory_), 0xee, part.size());
  return image;
}

void Arena::restore(const std::string& image) {
  ASAN_UNPOISON_MEMORY_REGION(memory_, image.size());
  std::memcpy(memory_, image.data(), image.size());
  renew_uses(memory_);
}

Arena::Scope::Scope(Arena* arena) : outer_(std::exchange(entered, arena ? arena->memory_ : nullptr)) {}
Arena::Scope::~Scope() { entered = outer_; }

}  // namespace belay::channel::sim

[[gnu::noinline]] void* operator new(std::size_t bytes) { return belay::channel::sim::allocate(bytes); }
void* operator new[](std::size_t bytes) { return belay::channel::sim::allocate(bytes); }
void* operator new(std::size_t bytes, const std::nothrow_t& /*tag*/) noexcept {
  return belay::channel::sim::allocate(bytes);
}
[[gnu::noinline]] void operator delete(void* block) noexcept { belay::channel::sim::deallocate(block); }
void operator delete[](void* block) noexcept { belay::channel::sim::deallocate(block); }
[[gnu::noinline]] void operator delete(void* block, std::size_t /*bytes*/) noexcept {
  belay::channel::sim::deallocate(block);
}
void operator delete[](void* block, std::size_t /*bytes*/) noexcept { belay::channel::sim::deallocate(block); }
