#pragma once

#include <cstddef>
#include <cstdint>

namespace belay::snapshot {

struct Range {
  std::uintptr_t begin = 0;
  std::uintptr_t end = 0;

  std::size_t size() const { return end - begin; }
  bool contains(std::uintptr_t address) const { return address >= begin && address < end; }
};

}  // namespace belay::snapshot
