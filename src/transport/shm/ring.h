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
#include <vector>

#include "arch/cpu.h"

namespace belay::transport {

// Shared, and nearly always in the reader's cache.
struct alignas(2 * arch::kCacheLine) RingProgress {
  std::atomic<std::uint64_t> consumed;  // bytes, since the start
  std::atomic<bool> writer_waits;
};

class RingEnd {
 public:
  using Word = std::atomic<std::uint32_t>;
  static constexpr std::size_t kLine = arch::kCacheLine;
  // One bit of each frame is left to the ring's user.
  static constexpr std::uint32_t kMark = 1u << 29;

  RingEnd() = default;
  RingEnd(std::byte* memory, std::size_t bytes, RingProgress* progress)
      : at_(memory), begin_(memory), end_(memory + bytes), progress_(progress) {}

  // What a frame takes of the ring.
  static std::size_t footprint(std::size_t bytes) { return (sizeof(Word) + bytes + kLine - 1) & ~(kLine - 1); }
  explicit operator bool() const { return at_ != nullptr; }

 protected:
  static constexpr std::uint32_t kStampBits = 3u << 30;

  static Word& word(std::byte* line) { return *reinterpret_cast<Word*>(line); }
  std::uint64_t position(const std::byte* line) const { return lap_start_ + (line - begin_); }
  void begin_lap() {
    lap_start_ += end_ - begin_;
    stamp_ ^= kStampBits;
    at_ = begin_;
  }

  std::byte* at_ = nullptr;
  std::uint32_t stamp_ = 1u << 30;
  std::byte* begin_ = nullptr;
  std::byte* end_ = nullptr;
  std::uint64_t lap_start_ = 0;
  RingProgress* progress_ = nullptr;
};

class RingWriter : public RingEnd {
 public:
  RingWriter() = default;
  RingWriter(std::byte* memory, std::size_t bytes, RingProgress* progress);

  [[gnu::always_inline]] std::byte* reserve(std::size_t bytes) {
    if (at_ + footprint(bytes) >= stop_ && !find_room(bytes)) [[unlikely]]
      return nullptr;
    return at_ + sizeof(Word);
  }

  // For a frame of at most the reserved length.
  [[gnu::always_inline]] void commit(std::size_t bytes, std::uint32_t mark = 0) {
    std::byte* const next = at_ + kLine;
    const auto header = static_cast<std::uint32_t>(stamp_ | mark | bytes);
    if (footprint(bytes) != kLine || next >= clear_until_) return commit_with_care(header, bytes);
    word(at_).store(header, std::memory_order_release);
    at_ = next;
    expected_ = 0;
    arch::prefetch_for_write(next + kLookAhead);
  }

  std::uint64_t written() const { return position(at_); }
  // Takes from the reader the lines that a frame like the last would need.
  void expect_to_write() const {
    arch::prefetch_for_write(at_);
    for (std::size_t line = kLine; line < expected_; line += kLine) arch::prefetch_for_write(at_ + line);
  }

 private:
  // Lines are taken back from the reader before they are needed, but not the next few, which it is looking at.
  static constexpr std::size_t kLookAhead = 4 * kLine;

  bool find_room(std::size_t bytes);
  void commit_with_care(std::uint32_t header, std::size_t bytes);
  void prepare_for_next(std::size_t length);

  std::byte* stop_ = nullptr;         // the lines up to here are known to be free
  std::byte* clear_until_ = nullptr;  // and those up to here to have held no payload
  std::size_t expected_ = 0;          // the footprint of the last frame, or 0 if no more lines are worth taking early
  std::uint64_t consumed_ = 0;
  std::uint64_t found_full_at_ = 0;
  std::vector<std::uint8_t> held_payload_;  // for each line
  bool populated_ = false;
};

class RingReader : public RingEnd {
 public:
  using RingEnd::RingEnd;

  // Valid while it is at the front.
  class Frame {
   public:
    Frame(const std::byte* data, std::uint32_t header) : data_(data), header_(header) {}
    explicit operator bool() const { return (header_ & kStampBits) == 0; }
    const std::byte* data() const { return data_; }
    std::size_t bytes() const { return header_ & ~kMark; }
    bool marked() const { return (header_ & kMark) != 0; }

   private:
    const std::byte* data_;
    std::uint32_t header_;
  };
  Frame front() const { return {at_ + sizeof(Word), word(at_).load(std::memory_order_acquire) ^ stamp_}; }

  // Returns the bytes taken since the start.
  std::uint64_t pop(const Frame& frame) {
    at_ += footprint(frame.bytes());
    if (at_ >= end_) [[unlikely]]
      begin_lap();
    const std::uint64_t taken = position(at_);
    progress_->consumed.store(taken, std::memory_order_release);
    return taken;
  }

  // Asks for the lines in this range of bytes from the front on.
  void prefetch(std::size_t first, std::size_t end) const {
    for (; first < end; first += kLine) __builtin_prefetch(at_ + first);
  }

  // Whether the writer has found the ring full since this was last asked. Like a doorbell, it can come late.
  bool writer_waited() {
    return progress_->writer_waits.load(std::memory_order_relaxed) && progress_->writer_waits.exchange(false);
  }
};

}  // namespace belay::transport
