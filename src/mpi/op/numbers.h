// Loading and storing the numbers that reductions work on, at any alignment.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include "arch/floats.h"

namespace belay::mpi {

template <class T>
struct Number {
  using Value = T;
  static constexpr std::size_t kBytes = sizeof(T);

  static Value load(const std::byte* from) {
    T value;
    std::memcpy(&value, from, sizeof value);
    return value;
  }
  static void store(std::byte* to, Value value) { std::memcpy(to, &value, sizeof value); }
};

// The padding is zeroed, since the bytes of a message must be the same in every run.
template <>
inline void Number<long double>::store(std::byte* to, long double value) {
  std::memcpy(to, &value, arch::kLongDoubleBytes);
  std::memset(to + arch::kLongDoubleBytes, 0, sizeof value - arch::kLongDoubleBytes);
}

// IEEE binary16, for which not every compiler has a type. A float holds any sum or product closely enough that rounding
// twice gives the right result.
struct Half;

template <>
struct Number<Half> {
  using Value = float;
  static constexpr std::size_t kBytes = 2;

  static Value load(const std::byte* from) {
    const std::uint32_t bits = Number<std::uint16_t>::load(from);
    const std::uint32_t magnitude = bits & 0x7fff;
    float value = std::bit_cast<float>((magnitude << 13) + (magnitude >= kInfinity ? 2 * kRebias : kRebias));
    if (magnitude < kLeastNormal) value = static_cast<float>(magnitude) * 0x1p-24F;
    return bits == magnitude ? value : -value;
  }

  static void store(std::byte* to, Value value) {
    const auto bits = std::bit_cast<std::uint32_t>(value);
    Number<std::uint16_t>::store(to, (bits >> 16 & 0x8000) | rounded(bits & 0x7fffffff));
  }

 private:
  static constexpr std::uint32_t kInfinity = 0x7c00;
  static constexpr std::uint32_t kLeastNormal = 0x0400;
  static constexpr std::uint32_t kRebias = (127 - 15) << 23;

  // To nearest, ties to even.
  static std::uint32_t rounded(std::uint32_t magnitude) {
    const auto value = std::bit_cast<float>(magnitude);
    if (__builtin_isnan(value)) return kInfinity | 0x0200;
    if (value >= 0x1p16F) return kInfinity;
    // Beside one half, a float's last bit is worth the least subnormal, so the addition does the rounding.
    if (value < 0x1p-14F) return std::bit_cast<std::uint32_t>(value + 0.5F) - std::bit_cast<std::uint32_t>(0.5F);
    return (magnitude - kRebias + 0x0fff + (magnitude >> 13 & 1)) >> 13;
  }
};

}  // namespace belay::mpi
