// The floating-point formats that differ between CPUs.
#pragma once

#include <cstddef>

namespace belay::arch {

// IEEE binary128: Fortran's REAL(16), and the form of a long double in external32.
using Quad = __float128;

// The leading bytes of a long double that hold its value. The rest is padding.
inline constexpr std::size_t kLongDoubleBytes = 10;

}  // namespace belay::arch
