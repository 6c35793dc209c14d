// Copying past the cache, and a cheap clock to tell whether that pays.
#pragma once

#include <emmintrin.h>

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "arch/cpu.h"

namespace belay::arch {

// In units of no fixed length.
inline std::uint64_t ticks() { return __builtin_ia32_rdtsc(); }

// Waits until earlier stores have left the core.
inline void finish_stores() { _mm_mfence(); }

// Copies with stores that go to memory and take no cache line from its present owner. They are complete before any
// later store is seen. `bytes` is at least a cache line.
inline void stream_bytes(std::byte* to, const std::byte* from, std::size_t bytes) {
  std::size_t at = -reinterpret_cast<std::uintptr_t>(to) % kCacheLine;
  std::memcpy(to, from, at);
  for (; at + kCacheLine <= bytes; at += kCacheLine) {
    const auto* in = reinterpret_cast<const __m128i*>(from + at);
    auto* out = reinterpret_cast<__m128i*>(to + at);
    const __m128i line[] = {_mm_loadu_si128(in), _mm_loadu_si128(in + 1), _mm_loadu_si128(in + 2),
                            _mm_loadu_si128(in + 3)};
    _mm_stream_si128(out, line[0]);
    _mm_stream_si128(out + 1, line[1]);
    _mm_stream_si128(out + 2, line[2]);
    _mm_stream_si128(out + 3, line[3]);
  }
  std::memcpy(to + at, from + at, bytes - at);
  _mm_sfence();
}

}  // namespace belay::arch
