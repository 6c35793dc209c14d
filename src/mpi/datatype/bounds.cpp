#include "mpi/datatype/bounds.h"

#include <mpi.h>

#include <algorithm>

#include "mpi/core/error.h"

namespace belay::mpi {
namespace {

[[noreturn]] void beyond_64_bits() { error(MPI_ERR_ARG, "a size or displacement does not fit in 64 bits"); }

}  // namespace

std::int64_t checked_sum(std::int64_t left, std::int64_t right) {
  std::int64_t result = 0;
  if (__builtin_add_overflow(left, right, &result)) beyond_64_bits();
  return result;
}

std::int64_t checked_product(std::int64_t left, std::int64_t right) {
  std::int64_t result = 0;
  if (__builtin_mul_overflow(left, right, &result)) beyond_64_bits();
  return result;
}

void Bounds::Range::add(const Range& other, std::int64_t least_shift, std::int64_t greatest_shift) {
  if (other.empty()) return;
  low = std::min(low, checked_sum(other.low, least_shift));
  high = std::max(high, checked_sum(other.high, greatest_shift));
}

Bounds Bounds::of_element(std::int64_t bytes, std::int64_t alignment) {
  Bounds bounds;
  bounds.data_ = {0, bytes};
  bounds.alignment_ = alignment;
  return bounds;
}

Bounds Bounds::of_lower_marker() {
  Bounds bounds;
  bounds.lower_markers_ = {0, 0};
  return bounds;
}

Bounds Bounds::of_upper_marker() {
  Bounds bounds;
  bounds.upper_markers_ = {0, 0};
  return bounds;
}

// Where only one sort of marker is present, it counts as an empty entry for the other bound.
std::int64_t Bounds::lower() const {
  if (!lower_markers_.empty()) return lower_markers_.low;
  return data_.empty() && upper_markers_.empty() ? 0 : std::min(data_.low, upper_markers_.low);
}

std::int64_t Bounds::upper() const {
  if (!upper_markers_.empty()) return upper_markers_.high;
  if (data_.empty() && lower_markers_.empty()) return 0;
  const std::int64_t end = std::max({data_.high, padded_.high, lower_markers_.high});
  const std::int64_t excess = checked_sum(end, checked_product(lower(), -1)) % alignment_;
  return excess == 0 ? end : checked_sum(end, alignment_ - excess);
}

std::int64_t Bounds::extent() const { return checked_sum(upper(), checked_product(lower(), -1)); }

void Bounds::add(const Bounds& other, std::int64_t offset, std::int64_t count, std::int64_t stride) {
  if (count == 0) return;
  const std::int64_t last = checked_sum(offset, checked_product(count - 1, stride));
  const auto [least, greatest] = std::minmax(offset, last);
  data_.add(other.data_, least, greatest);
  if (!other.data_.empty()) padded_.add({other.data_.low, other.upper()}, least, greatest);
  lower_markers_.add(other.lower_markers_, least, greatest);
  upper_markers_.add(other.upper_markers_, least, greatest);
  alignment_ = std::max(alignment_, other.alignment_);
}

Bounds Bounds::resized(std::int64_t lower, std::int64_t extent) const {
  Bounds bounds = *this;
  const std::int64_t upper = checked_sum(lower, extent);
  bounds.lower_markers_ = {lower, lower};
  bounds.upper_markers_ = {upper, upper};
  return bounds;
}

}  // namespace belay::mpi
