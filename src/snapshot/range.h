#pragma once

#include <cstddef>
#include <cstdint>

namespace belay::snapshot {

inline constexpr std::size_t kHugePageBytes = 2 << 20;

struct Range {
  std::uintptr_t begin = 0;
  std::uintptr_t end = 0;

  std::size_t size() const { return end - begin; }
  bool contains(std::uintptr_t address) const { return address >= begin && address < end; }
  // The whole units in it, which may be none.
  Range aligned_within(std::size_t unit) const {
    const Range inner{(begin + unit - 1) / unit * unit, end / unit * unit};
    return inner.begin < inner.end ? inner : Range{};
  }
};

}  // namespace belay::snapshot
