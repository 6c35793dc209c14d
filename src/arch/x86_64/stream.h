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

// The whole cache lines of a run that is at least one line long, as offsets in it.
struct WholeLines {
  WholeLines(const std::byte* run, std::size_t bytes)
      : first(-reinterpret_cast<std::uintptr_t>(run) % kCacheLine),
        end(first + (bytes - first) / kCacheLine * kCacheLine) {}

  std::size_t first;
  std::size_t end;
};

// stream_lines() for any run of at least a cache line, and ended.
inline void stream_bytes(std::byte* to, const std::byte* from, std::size_t bytes) {
  const auto [first, end] = WholeLines(to, bytes);
  if (end != bytes) std::memcpy(to + end, from + end, bytes - end);
  stream_lines(to + first, from + first, end - first);
  end_streaming();
  if (first != 0) std::memcpy(to, from, first);  // last, since a reader may be polling that line
}

}  // namespace belay::arch
