// A set of message numbers: all below a mark, and a few ranges above it. Numbers wrap round, so they are compared by
// their distance from the mark, and fewer than 2^31 may be outstanding.
#pragma once

#include <span>
#include <vector>

#include "channel/operation.h"

namespace belay::channel {

class NumberSet {
 public:
  struct Range {
    Number first;
    Number end;
  };

  NumberSet() = default;
  NumberSet(Number mark, std::vector<Range> ranges) : mark_(mark), ranges_(std::move(ranges)) {}

  // `number` is not in the set.
  void insert(Number number) {
    if (number == mark_ && ranges_.empty()) [[likely]] {
      ++mark_;
    } else {
      insert_out_of_order(number);
    }
  }
  bool contains(Number number) const { return distance(number) < 0 || (!ranges_.empty() && in_ranges(number)); }
  bool includes(const NumberSet& other) const;

  Number mark() const { return mark_; }
  std::span<const Range> ranges() const { return ranges_; }

 private:
  std::int32_t distance(Number number) const { return static_cast<std::int32_t>(number - mark_); }
  // The index of the first range that ends behind `number`.
  std::size_t range_reaching(Number number) const;
  bool in_ranges(Number number) const;
  void insert_out_of_order(Number number);

  Number mark_ = 0;
  std::vector<Range> ranges_;  // ascending, and touching neither each other nor the mark
};

}  // namespace belay::channel
