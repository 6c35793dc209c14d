// Shared memory from the daemon. No image holds it: after a restore its addresses are reserved, and empty.
#pragma once

#include <cstddef>
#include <string>

#include "base/fd.h"
#include "snapshot/snapshot.h"

namespace belay::rank {

class Mapping {
 public:
  Mapping() = default;
  explicit Mapping(const Fd& memory);
  Mapping(Mapping&& other) noexcept : range_(std::exchange(other.range_, {})) {}
  Mapping& operator=(Mapping&& other) noexcept {
    std::swap(range_, other.range_);
    return *this;
  }
  ~Mapping();

  // Puts other memory of the same size at the same address.
  void replace(const Fd& memory) const;

  explicit operator bool() const { return range_.size() != 0; }
  std::byte* data() const { return reinterpret_cast<std::byte*>(range_.begin); }
  snapshot::Range range() const { return range_; }

 private:
  snapshot::Range range_;
};

}  // namespace belay::rank
