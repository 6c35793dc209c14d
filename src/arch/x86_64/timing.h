// A cheap clock, and how long a cache line takes to come.
#pragma once

#include <emmintrin.h>

#include <cstdint>

namespace belay::arch {

// Between a fifth of a nanosecond and one. Good for patience and comparisons, not for telling the time.
inline std::uint64_t ticks() { return __builtin_ia32_rdtsc(); }
inline constexpr std::uint64_t kTicksPerMicrosecond = 2500;

template <class Load>
std::uint64_t ticks_for(Load load) {
  _mm_lfence();
  const std::uint64_t start = ticks();
  _mm_lfence();
  load();
  _mm_lfence();
  return ticks() - start;
}

// Takes a line out of every cache.
inline void evict(const void* line) {
  _mm_clflush(line);
  _mm_mfence();
}

}  // namespace belay::arch
