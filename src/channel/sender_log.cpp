#include "channel/sender_log.h"

#include <algorithm>

#include "arch/stream.h"
#include "base/hash.h"

namespace belay::channel {

std::uint64_t digest_of(Number number, const Envelope& envelope, const std::byte* payload, std::size_t bytes) {
  return hash_64(&envelope, sizeof envelope, hash_64(payload, bytes) + number);
}

SenderLog::~SenderLog() {
  for (const Block& block : blocks_) memory_.give_back(block.memory);
}

void SenderLog::copy_past_cache(std::byte* to, const std::byte* from, std::size_t bytes) {
  const std::size_t whole = bytes / arch::kCacheLine * arch::kCacheLine;
  arch::stream_lines(to, from, whole);
  if (whole == bytes) return;
  std::byte last[arch::kCacheLine] = {};
  std::memcpy(last, from + whole, bytes - whole);
  arch::stream_lines(to + whole, last, sizeof last);
}

void SenderLog::add_block(std::size_t least, Number number) {
  blocks_.push_back({memory_.take(least, peak_), end_, number});
  room_ = blocks_.back().memory.size();
  bytes_ += room_;
  peak_ = std::max(peak_, bytes_);
}

void SenderLog::take_back(Entry& entry) {
  const std::size_t size = entry.end() - reinterpret_cast<std::byte*>(&entry);
  blocks_.back().used -= size;
  room_ += size;
  end_ -= size;
  if (blocks_.back().used == blocks_.back().first) drop_empty_blocks();
}

SenderLog::Entry* SenderLog::next(Position& position) const {
  const auto block =
      std::ranges::partition_point(blocks_, [&](const Block& each) { return each.start + each.used <= position; });
  if (block == blocks_.end()) return position = end_, nullptr;
  const std::size_t offset = std::max(position, block->start + block->first) - block->start;
  position = block->start + block->after(offset);
  return &block->at(offset);
}

std::size_t SenderLog::Block::first_not_in(const NumberSet& numbers) const {
  if (static_cast<std::int32_t>(highest - numbers.mark()) < 0) return used;
  std::size_t offset = first;
  while (offset < used && numbers.contains(at(offset).number)) offset = after(offset);
  return offset;
}

void SenderLog::trim(const NumberSet& numbers) {
  peak_ = std::max(bytes_, peak_ / 2);  // so that a log that has gone quiet takes small blocks again
  for (Block& block : blocks_) block.first = block.first_not_in(numbers);
  drop_empty_blocks();
}

void SenderLog::drop_empty_blocks() {
  const auto empty = [](const Block& block) { return block.first == block.used; };
  if (!blocks_.empty() && empty(blocks_.back())) room_ = 0;
  std::erase_if(blocks_, [&](const Block& block) {
    if (!empty(block)) return false;
    bytes_ -= block.memory.size();
    memory_.give_back(block.memory);
    return true;
  });
}

void SenderLog::prepare_image(const NumberSet& numbers, std::vector<Extent>& blank) {
  for (Block& block : blocks_) {
    block.first_saved = block.first_not_in(numbers);
    if (block.first_saved == block.used) {
      blank.push_back(block.memory);
    } else {
      blank.insert(blank.end(), {block.memory.first(block.first_saved), block.memory.subspan(block.used)});
    }
  }
  // A write to a huge page that the image's writer shares would break it up.
  if (!blocks_.empty() && blocks_.back().memory.size() >= LogMemory::kLargeBlock) room_ = 0;
}

void SenderLog::forget_blank() {
  for (Block& block : blocks_) block.first = std::max(block.first, block.first_saved);
  drop_empty_blocks();
}

}  // namespace belay::channel
