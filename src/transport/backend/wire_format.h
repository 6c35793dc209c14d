// How frames become messages of the library. A message's tag says what it holds.
//
// A library moves its shortest messages in one cache line, and a frame's header would push them into a second. But
// frames to one peer mostly begin alike, so the head of a short frame is given by how it differs from that of the last:
// two bits of the tag for each word, and the word itself only if it has changed by more than one.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

namespace belay::transport {

// What both ends remember of the last short frame from one rank to another.
class FrameHead {
 public:
  static constexpr int kWords = 6;
  static constexpr std::size_t kBytes = kWords * sizeof(std::uint32_t);
  static constexpr int kTags = 1 << 2 * kWords;  // those from 0 up

  static bool suits(std::size_t frame_bytes) { return frame_bytes >= kBytes && frame_bytes <= 512; }

  // Works in place: moves `start` forward to where the message begins, and returns its tag.
  [[gnu::always_inline]] int squeeze(std::byte*& start) {
    const std::byte* const frame = start;
    start += kBytes;
    std::uint32_t tag = 0;
#pragma GCC unroll 8
    for (int i = kWords - 1; i >= 0; --i) {
      std::uint32_t word = 0;
      std::memcpy(&word, frame + i * sizeof word, sizeof word);
      std::uint32_t code = word - words_[i] + 1;
      words_[i] = word;
      if (code >= kSpeltOut) [[unlikely]] {
        code = kSpeltOut;
        std::memcpy(start -= sizeof word, &word, sizeof word);
      }
      tag |= code << 2 * i;
    }
    return static_cast<int>(tag);
  }

  // Moves `start` back to where the frame begins, by at most kBytes.
  [[gnu::always_inline]] void expand(int tag, std::byte*& start) {
    std::uint64_t pairs[kWords / 2] = {};  // stored whole, or the reader's wider loads would stall
#pragma GCC unroll 8
    for (int i = 0; i < kWords; ++i) {
      const std::uint32_t code = tag >> 2 * i & 3;
      std::uint32_t word = words_[i] + code - 1;
      if (code == kSpeltOut) [[unlikely]] {
        std::memcpy(&word, start, sizeof word);
        start += sizeof word;
      }
      words_[i] = word;
      pairs[i / 2] |= std::uint64_t{word} << i % 2 * 32;
    }
    start -= kBytes;
#pragma GCC unroll 8
    for (int i = 0; i < kWords / 2; ++i) std::memcpy(start + i * sizeof *pairs, &pairs[i], sizeof *pairs);
  }

 private:
  static constexpr std::uint32_t kSpeltOut = 3;

  std::uint32_t words_[kWords] = {};
};

inline constexpr int kPlainFrameTag = FrameHead::kTags;
inline constexpr int kBatchTag = FrameHead::kTags + 1;

// In a batch each frame follows its length, and is padded to a multiple of that one's size.
using BatchedLength = std::uint32_t;
constexpr std::size_t batched_bytes(std::size_t frame_bytes) {
  return (frame_bytes + 2 * sizeof(BatchedLength) - 1) & ~(sizeof(BatchedLength) - 1);
}

}  // namespace belay::transport
