// The bounds of a type map, by the standard's definitions: explicit markers win over data and are inherited, and
// without an upper marker the extent is rounded up to the strictest alignment. As in MPICH and Open MPI, a nested
// type's own rounding counts too; that differs from the standard only for types nested off their alignment.
#pragma once

#include <cstdint>

namespace belay::mpi {

// These throw MPI_ERR_ARG if the result does not fit.
std::int64_t checked_sum(std::int64_t left, std::int64_t right);
std::int64_t checked_product(std::int64_t left, std::int64_t right);

class Bounds {
 public:
  static Bounds of_element(std::int64_t bytes, std::int64_t alignment);
  static Bounds of_lower_marker();
  static Bounds of_upper_marker();

  std::int64_t lower() const;
  std::int64_t upper() const;
  std::int64_t extent() const;
  std::int64_t true_lower() const { return data_.empty() ? 0 : data_.low; }
  std::int64_t true_extent() const { return data_.empty() ? 0 : data_.high - data_.low; }

  // Adds `count` copies of another map, the first at `offset`.
  void add(const Bounds& other, std::int64_t offset, std::int64_t count = 1, std::int64_t stride = 0);
  Bounds resized(std::int64_t lower, std::int64_t extent) const;

 private:
  struct Range {
    std::int64_t low = INT64_MAX;
    std::int64_t high = INT64_MIN;

    bool empty() const { return low > high; }
    void add(const Range& other, std::int64_t least_shift, std::int64_t greatest_shift);
  };

  Range data_;
  Range padded_;  // the data, and the rounding of the types that hold it
  Range lower_markers_;
  Range upper_markers_;
  std::int64_t alignment_ = 1;
};

}  // namespace belay::mpi
