// A queue of frames from one process to another.
//
// A frame starts on a cache line with one word, its length and a stamp of the lap, which the writer stores last. The
// reader polls that word, so a short message costs one cache-line transfer and neither side reads the other's
// counter, until the ring seems full. A line that held payload in the last lap could pass for a header, so the writer
// clears the first word of the line behind each frame if it did. A frame never wraps: it runs into slack at the end.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <vector>

#include "arch/cpu.h"

namespace belay::transport {

class RingEnd {
 public:
  using Word = std::atomic<std::uint32_t>;
  static constexpr std::size_t kLine = arch::kCacheLine;

  RingEnd() = default;
  // `lines` is a power of two.
  RingEnd(std::byte* memory, std::size_t lines, std::atomic<std::uint64_t>* consumed)
      : memory_(memory), lines_(lines), consumed_(consumed) {}

  static std::size_t lines_for(std::size_t bytes) { return (sizeof(Word) + bytes + kLine - 1) / kLine; }
  explicit operator bool() const { return memory_ != nullptr; }

 protected:
  static constexpr std::uint32_t kStampBits = 3u << 30;

  std::size_t index(std::uint64_t position) const { return position & (lines_ - 1); }
  Word& word(std::uint64_t position) const { return *reinterpret_cast<Word*>(memory_ + index(position) * kLine); }
  std::byte* frame() const { return memory_ + index(position_) * kLine + sizeof(Word); }
  std::uint32_t stamp() const { return (position_ & lines_) != 0 ? 2u << 30 : 1u << 30; }
  std::uint64_t behind(std::size_t bytes) const {
    const std::size_t lines = lines_for(bytes);
    const std::size_t left = lines_ - index(position_);
    return position_ + (lines < left ? lines : left);
  }

  std::byte* memory_ = nullptr;
  std::size_t lines_ = 0;
  std::atomic<std::uint64_t>* consumed_ = nullptr;
  std::uint64_t position_ = 0;  // in lines, since the start
};

class RingWriter : public RingEnd {
 public:
  RingWriter() = default;
  RingWriter(std::byte* memory, std::size_t lines, std::atomic<std::uint64_t>* consumed)
      : RingEnd(memory, lines, consumed), held_payload_(lines), limit_(lines) {}

  std::byte* reserve(std::size_t bytes) {
    end_ = behind(bytes);
    if (end_ >= limit_) [[unlikely]] {  // the line behind the frame must be free too
      limit_ = consumed_->load(std::memory_order_acquire) + lines_;
      if (end_ >= limit_) return nullptr;
    }
    return frame();
  }

  void commit(std::size_t bytes) {
    if (held_payload_[index(end_)] != 0) [[unlikely]] {
      held_payload_[index(end_)] = 0;
      word(end_).store(0, std::memory_order_relaxed);
    }
    word(position_).store(stamp() | bytes, std::memory_order_release);
    if (end_ - position_ > 1) std::memset(&held_payload_[index(position_) + 1], 1, end_ - position_ - 1);
    position_ = end_;
    // Takes a line back from the reader before it is needed. The next one is left alone: the reader is polling it.
    if (position_ + kLookAhead < limit_) arch::prefetch_for_write(&word(position_ + kLookAhead));
  }

 private:
  static constexpr std::uint64_t kLookAhead = 4;

  std::vector<std::uint8_t> held_payload_;  // for each line
  std::uint64_t limit_ = 0;
  std::uint64_t end_ = 0;
};

class RingReader : public RingEnd {
 public:
  using RingEnd::RingEnd;

  // The next frame; its data() is null if there is none.
  std::span<const std::byte> front() const {
    const std::uint32_t header = word(position_).load(std::memory_order_acquire);
    if ((header & kStampBits) != stamp()) return {};
    return {frame(), header & ~kStampBits};
  }

  void pop(std::size_t bytes) {
    position_ = behind(bytes);
    consumed_->store(position_, std::memory_order_release);
  }
};

}  // namespace belay::transport
