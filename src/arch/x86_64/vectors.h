// The two widths of vector instruction that loops are compiled for: one that every CPU has, and a wider one that is
// chosen at run time.
#pragma once

#include <cstddef>

// Marks a function that may run only if has_wide_vectors(). No fused multiply-add, which would change results.
#define BELAY_WIDE_VECTORS gnu::target("avx2")

namespace belay::arch {

inline constexpr std::size_t kNarrowVector = 16;
inline constexpr std::size_t kWideVector = 32;

inline bool has_wide_vectors() {
  __builtin_cpu_init();
  return __builtin_cpu_supports("avx2");
}

}  // namespace belay::arch
