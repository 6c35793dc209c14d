#pragma once

#include <cstddef>
#include <cstdint>

namespace belay::mpi {

// An array of counts or displacements, as either the plain or the large-count form of a call passed it.
class Counts {
 public:
  Counts() = default;
  Counts(std::nullptr_t) {}
  Counts(const int* values) : values_(values) {}
  Counts(const std::int64_t* values) : values_(values), wide_(true) {}

  explicit operator bool() const { return values_ != nullptr; }
  bool wide() const { return wide_; }
  std::int64_t operator[](std::size_t index) const {
    return wide_ ? static_cast<const std::int64_t*>(values_)[index] : static_cast<const int*>(values_)[index];
  }

 private:
  const void* values_ = nullptr;
  bool wide_ = false;
};

}  // namespace belay::mpi
