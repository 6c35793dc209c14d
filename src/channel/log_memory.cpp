#include "channel/log_memory.h"

#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <new>
#include <utility>

#include "arch/syscall.h"

namespace belay::channel {
namespace {

constexpr std::size_t kSmallestBlock = 512;
constexpr std::size_t kLargestUsualBlock = 2 * LogMemory::kLargeBlock;
constexpr std::size_t kLeastBlocksInLimit = 16;
constexpr std::align_val_t kHugePageAlignment{LogMemory::kLargeBlock};

Extent allocate_block(std::size_t bytes, Prefaulter& prefaulter) {
  if (bytes < LogMemory::kLargeBlock) return {static_cast<std::byte*>(::operator new(bytes)), bytes};
  auto* memory = static_cast<std::byte*>(::operator new(bytes, kHugePageAlignment));
  prefaulter.fill(reinterpret_cast<std::uintptr_t>(memory), bytes);
  return {memory, bytes};
}

void free_large_block(Extent block) {
  arch::syscall(SYS_madvise, block.data(), block.size(), MADV_DONTNEED);  // the heap may keep the addresses
  ::operator delete(block.data(), kHugePageAlignment);
}

}  // namespace

LogMemory::~LogMemory() { set_limit(0); }

void LogMemory::set_limit(std::size_t bytes) {
  limit_ = bytes;
  shed_spare();
}

// A log's last block is partly empty, so blocks are small beside the log and beside the limit.
Extent LogMemory::take(std::size_t least, std::size_t peak) {
  const std::size_t usual = std::bit_floor(std::min({peak / 2, limit_ / kLeastBlocksInLimit, kLargestUsualBlock}));
  std::size_t bytes = std::max({least, usual, kSmallestBlock});
  Extent block;
  if (bytes >= kLargeBlock) {
    bytes = (bytes + kLargeBlock - 1) / kLargeBlock * kLargeBlock;
    const auto fits = [&](Extent spare) { return spare.size() >= least && spare.size() <= 2 * bytes; };
    if (const auto found = std::find_if(spare_.rbegin(), spare_.rend(), fits); found != spare_.rend()) {
      block = std::exchange(*found, spare_.back());
      spare_.pop_back();
      spare_bytes_ -= block.size();
    }
  }
  if (block.empty()) block = allocate_block(bytes, prefaulter_);
  used_bytes_ += block.size();
  shed_spare();
  return block;
}

void LogMemory::give_back(Extent block) {
  used_bytes_ -= block.size();
  if (block.size() < kLargeBlock) return ::operator delete(block.data());
  spare_.push_back(block);
  spare_bytes_ += block.size();
  shed_spare();
}

// The log fills to its limit and one block more.
void LogMemory::shed_spare() {
  while (!spare_.empty() && used_bytes_ + spare_bytes_ > limit_ + limit_ / kLeastBlocksInLimit) {
    spare_bytes_ -= spare_.back().size();
    free_large_block(spare_.back());
    spare_.pop_back();
  }
}

}  // namespace belay::channel
