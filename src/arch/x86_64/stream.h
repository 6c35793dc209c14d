// Copying past the cache.
#pragma once

#include <emmintrin.h>

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "arch/cpu.h"

namespace belay::arch {

// Copies whole cache lines with stores that go to memory and take no line from its present owner. Later stores may be
// seen first.
inline void stream_lines(std::byte* to, const std::byte* from, std::size_t bytes) {
  // A load waits for an earlier store to the same place in another page, and these stores linger. So if the destination
  // is a little ahead of the source within a page, the copy goes backwards.
  const std::uintptr_t lead = reinterpret_cast<std::uintptr_t>(to) - reinterpret_cast<std::uintptr_t>(from);
  const bool backwards = (lead - 1) % kPageSize < 8 * kCacheLine;
  const std::size_t step = backwards ? -kCacheLine : kCacheLine;
  for (std::size_t at = backwards ? bytes - kCacheLine : 0; at < bytes; at += step) {
    const auto* in = reinterpret_cast<const __m128i*>(from + at);
    auto* out = reinterpret_cast<__m128i*>(to + at);
    const __m128i line[] = {_mm_loadu_si128(in), _mm_loadu_si128(in + 1), _mm_loadu_si128(in + 2),
                            _mm_loadu_si128(in + 3)};
    _mm_stream_si128(out, line[0]);
    _mm_stream_si128(out + 1, line[1]);
    _mm_stream_si128(out + 2, line[2]);
    _mm_stream_si128(out + 3, line[3]);
  }
}

// Makes all streamed lines visible before any later store.
inline void end_streaming() { _mm_sfence(); }

// The same for any run of at least a cache line, and ended.
inline void stream_bytes(std::byte* to, const std::byte* from, std::size_t bytes) {
  const std::size_t head = -reinterpret_cast<std::uintptr_t>(to) % kCacheLine;
  const std::size_t tail = head + (bytes - head) / kCacheLine * kCacheLine;
  if (tail != bytes) std::memcpy(to + tail, from + tail, bytes - tail);
  stream_lines(to + head, from + head, tail - head);
  end_streaming();
  if (head != 0) std::memcpy(to, from, head);  // last, since a reader may be polling that line
}

}  // namespace belay::arch
