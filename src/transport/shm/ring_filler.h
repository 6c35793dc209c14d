// Chooses how to copy long payloads into one ring. Between cores that share a cache, plain stores are fastest. Between
// others each plain store must first take its line back from the reader, and stores that bypass the cache are twice as
// fast. Which holds can change at any time, under a hypervisor above all, so now and then both ways are timed.
#pragma once

#include <algorithm>

#include "arch/copy.h"
#include "arch/stream.h"

namespace belay::transport {

class RingFiller {
 public:
  void fill(std::byte* to, const std::byte* from, std::size_t bytes) {
    if (++fills_ % kFillsPerTrial == 0) [[unlikely]]
      return try_both(to, from, bytes);
    votes_ > 0 ? arch::stream_bytes(to, from, bytes) : arch::copy_bytes(to, from, bytes);
  }

 private:
  static constexpr unsigned kFillsPerTrial = 23;
  static constexpr int kMostVotes = 2;

  void try_both(std::byte* to, const std::byte* from, std::size_t bytes) {
    const std::size_t half = bytes / 2;
    const std::uint64_t start = arch::ticks();
    arch::stream_bytes(to, from, half);
    arch::finish_stores();
    const std::uint64_t middle = arch::ticks();
    arch::copy_bytes(to + half, from + half, bytes - half);
    arch::finish_stores();
    // Streaming also slows the reader, which then reads from memory; so it must win clearly.
    const bool streaming_wins = 2 * (arch::ticks() - middle) > 3 * (middle - start);
    votes_ = std::clamp(votes_ + (streaming_wins ? 1 : -1), 1 - kMostVotes, kMostVotes);
  }

  unsigned fills_ = 0;
  int votes_ = 0;
};

}  // namespace belay::transport
