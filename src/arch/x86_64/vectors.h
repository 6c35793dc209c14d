// The two widths of vector instruction that loops are compiled for: one that every CPU has, and a wider one that is
// chosen at run time.
#pragma once

#include <cstddef>

#include "arch/cpu_features.h"

// Marks a function that may run only if has_wide_vectors(). No fused multiply-add, which would change results.
#define BELAY_WIDE_VECTORS gnu::target("avx2")

namespace belay::arch {

inline constexpr std::size_t kNarrowVector = 16;
inline constexpr std::size_t kWideVector = 32;

// As an image records it, so that a job which was started with the feature hidden can move to a CPU without it.
inline bool has_wide_vectors() { return x86_cpu_active(x86_cpu_AVX2); }

}  // namespace belay::arch
