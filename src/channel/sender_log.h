// Copies of the messages that this rank has sent to one rank of another recovery group, in order, packed into blocks.
//
// Logging a message is a copy and a bump of a pointer. Unless a rank fails, no entry is ever read: long payloads are
// written past the cache, digests are made only for a recovery, and a trim drops most blocks by their highest number.
// So an entry that is no longer needed may linger behind one that is.
#pragma once

#include <cstddef>
#include <cstdint>
#include <new>
#include <vector>

#include "arch/cpu.h"
#include "channel/log_memory.h"
#include "channel/number_set.h"
#include "channel/operation.h"

namespace belay::channel {

// Covers all that a receiver can see of a message. The digests of a stream are summed, so their order does not matter.
std::uint64_t digest_of(Number number, const Envelope& envelope, const std::byte* payload, std::size_t bytes);

class SenderLog {
 public:
  // Counts all bytes that the log has ever held.
  using Position = std::uint64_t;

  // The payload follows. A long one has whole cache lines to itself.
  struct Entry {
    static constexpr std::size_t kLong = 256;

    Envelope envelope;
    std::size_t bytes;
    Number number;
    bool synchronous;

    std::byte* payload() { return padded(reinterpret_cast<std::byte*>(this + 1)); }
    std::byte* end() { return padded(payload() + bytes); }
    std::uint64_t digest() { return digest_of(number, envelope, payload(), bytes); }

   private:
    std::byte* padded(std::byte* address) const {
      const std::size_t alignment = bytes < kLong ? alignof(Entry) : arch::kCacheLine;
      return address + (-reinterpret_cast<std::uintptr_t>(address) & (alignment - 1));
    }
  };

  explicit SenderLog(LogMemory& memory) : memory_(memory) {}
  SenderLog(const SenderLog&) = delete;
  ~SenderLog();

  // `sent`: nothing reads the entry before other transports are attached.
  Entry& append(Number number, const Envelope& envelope, const Buffer& payload, bool synchronous, bool sent);
  // Only the one that was just appended.
  void take_back(Entry& entry);
  Position end() const { return end_; }
  // The first entry from `position` on, which is moved past it. Null at the end.
  Entry* next(Position& position) const;
  // Drops the entries that are in `numbers`, up to the first in each block that is not.
  void trim(const NumberSet& numbers);
  // The memory that it holds.
  std::size_t bytes() const { return bytes_; }

  // Before a checkpoint that makes `numbers` needless. Adds to `blank` the memory that the image may leave out, after
  // which a restored process must call forget_blank().
  void prepare_image(const NumberSet& numbers, std::vector<Extent>& blank);
  void forget_blank();

 private:
  // Its entries lie from `first` to `used`, and those of an image from `first_saved` on.
  struct Block {
    Extent memory;
    Position start = 0;
    Number highest = 0;
    std::size_t first = 0;
    std::size_t first_saved = 0;
    std::size_t used = 0;

    Entry& at(std::size_t offset) const { return *reinterpret_cast<Entry*>(memory.data() + offset); }
    std::size_t after(std::size_t offset) const { return at(offset).end() - memory.data(); }
    std::size_t first_not_in(const NumberSet& numbers) const;
  };

  void add_block(std::size_t least, Number number);
  void drop_empty_blocks();
  static void copy_past_cache(std::byte* to, const std::byte* from, std::size_t bytes);

  LogMemory& memory_;
  std::vector<Block> blocks_;
  std::size_t room_ = 0;  // in the last block; none once that is closed
  Position end_ = 0;
  std::size_t bytes_ = 0;
  std::size_t peak_ = 0;
};

inline SenderLog::Entry& SenderLog::append(Number number, const Envelope& envelope, const Buffer& payload,
                                           bool synchronous, bool sent) {
  const std::size_t most = sizeof(Entry) + payload.bytes + 2 * arch::kCacheLine;
  if (most > room_) [[unlikely]]
    add_block(most, number);
  Block& block = blocks_.back();
  auto& entry = *new (&block.at(block.used)) Entry{envelope, payload.bytes, number, synchronous};
  const std::size_t size = entry.end() - reinterpret_cast<std::byte*>(&entry);
  block.used += size;
  room_ -= size;
  end_ += size;
  if (static_cast<std::int32_t>(number - block.highest) > 0) block.highest = number;
  // Stores leave the core in order, so a miss here would hold up the next frame.
  arch::prefetch_for_write(entry.end() + (payload.bytes < Entry::kLong ? Entry::kLong : 0));
  if (payload.bytes >= Entry::kLong && sent && !payload.layout) {
    copy_past_cache(entry.payload(), payload.base, payload.bytes);
  } else {
    payload.read(0, entry.payload(), payload.bytes);
  }
  return entry;
}

}  // namespace belay::channel
