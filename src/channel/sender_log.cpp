#include "channel/sender_log.h"

#include <sys/mman.h>

#include <algorithm>
#include <new>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "arch/cpu.h"
#include "arch/syscall.h"

namespace belay::channel {
namespace {

constexpr std::size_t kSmallestBlock = 4 << 10;
constexpr std::size_t kLargestBlock = 16 << 20;
constexpr std::size_t kHugePage = 2 << 20;

}  // namespace

struct SenderLog::Block {
  std::size_t bytes;
  std::size_t users;  // its entries, and one more while it is being filled
};

std::uint64_t digest_of(Number number, const Envelope& envelope, const std::byte* payload, std::size_t bytes) {
  return XXH3_64bits_withSeed(&envelope, sizeof envelope, XXH3_64bits(payload, bytes) + number);
}

SenderLog::~SenderLog() { release(current_); }

SenderLog::Entry& SenderLog::append(Number number, const Envelope& envelope, const Buffer& payload, bool synchronous) {
  const std::size_t size = sizeof(Entry) + (payload.bytes + alignof(Entry) - 1) / alignof(Entry) * alignof(Entry);
  if (size > room_) add_block(size);
  auto* entry = new (free_) Entry{current_, envelope, payload.bytes, 0, nullptr, number, synchronous};
  free_ += size;
  room_ -= size;
  ++current_->users;
  payload.read(0, entry->payload(), payload.bytes);
  entry->digest = digest_of(number, envelope, entry->payload(), payload.bytes);
  return *entry;
}

void SenderLog::erase(Entry& entry) { release(entry.block); }

// Blocks grow with the log. Large ones ask for huge pages, since page faults would be most of the cost of logging.
void SenderLog::add_block(std::size_t room) {
  const std::size_t size = std::max(sizeof(Block) + room, std::clamp(bytes_ / 2, kSmallestBlock, kLargestBlock));
  auto* block = new (::operator new(size)) Block{size, 1};
  if (size >= kHugePage) {
    const std::uintptr_t first_page = reinterpret_cast<std::uintptr_t>(block) & ~(arch::kPageSize - 1);
    arch::syscall(SYS_madvise, first_page, size, MADV_HUGEPAGE);
  }
  release(current_);
  current_ = block;
  free_ = reinterpret_cast<std::byte*>(block + 1);
  room_ = size - sizeof(Block);
  bytes_ += size;
}

void SenderLog::release(Block* block) {
  if (!block || --block->users != 0) return;
  bytes_ -= block->bytes;
  ::operator delete(block);
}

}  // namespace belay::channel
