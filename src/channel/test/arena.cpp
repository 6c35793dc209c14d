#include "channel/test/arena.h"

#include <bit>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <new>
#include <utility>

namespace belay::channel::sim {
namespace {

constexpr std::size_t kArenaBytes = 8 << 20;
constexpr std::size_t kPrefix = 16;  // holds a block's size class

struct ArenaHead {
  std::size_t used;
  void* spare[31];
};

alignas(64) std::byte all_arenas[Arena::kMost][kArenaBytes];
std::byte* entered = nullptr;

void* allocate(std::size_t bytes) {
  if (!entered) return std::malloc(bytes);
  auto& head = *reinterpret_cast<ArenaHead*>(entered);
  const int size_class = std::bit_width(bytes + kPrefix);
  if (void* block = head.spare[size_class]) {
    head.spare[size_class] = *static_cast<void**>(block);
    return block;
  }
  std::byte* block = entered + head.used;
  head.used += std::size_t{1} << size_class;
  if (head.used > kArenaBytes) std::abort();
  std::memcpy(block, &size_class, sizeof size_class);
  return block + kPrefix;
}

void deallocate(void* block) {
  const std::uintptr_t offset = reinterpret_cast<std::uintptr_t>(block) - reinterpret_cast<std::uintptr_t>(all_arenas);
  if (offset >= sizeof all_arenas) return std::free(block);
  auto& head = *reinterpret_cast<ArenaHead*>(all_arenas[offset / kArenaBytes]);
  int size_class = 0;
  std::memcpy(&size_class, static_cast<std::byte*>(block) - kPrefix, sizeof size_class);
  std::memset(block, 0xdd, (std::size_t{1} << size_class) - kPrefix);  // so that a use after this shows
  *static_cast<void**>(block) = std::exchange(head.spare[size_class], block);
}

}  // namespace

Arena::Arena(int index) : memory_(all_arenas[index]) { new (memory_) ArenaHead{sizeof(ArenaHead), {}}; }

std::string Arena::save(const std::vector<std::span<std::byte>>& blank) const {
  std::string image(reinterpret_cast<const char*>(memory_), reinterpret_cast<const ArenaHead*>(memory_)->used);
  for (const std::span<std::byte> part : blank) std::memset(image.data() + (part.data() - memory_), 0xee, part.size());
  return image;
}

void Arena::restore(const std::string& image) { std::memcpy(memory_, image.data(), image.size()); }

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
