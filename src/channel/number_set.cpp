#include "channel/number_set.h"

#include <algorithm>

namespace belay::channel {

std::size_t NumberSet::range_reaching(Number number) const {
  const auto ends_before = [&](const Range& range) { return distance(range.end) <= distance(number); };
  return std::partition_point(ranges_.begin(), ranges_.end(), ends_before) - ranges_.begin();
}

bool NumberSet::in_ranges(Number number) const {
  const std::size_t at = range_reaching(number);
  return at < ranges_.size() && distance(ranges_[at].first) <= distance(number);
}

bool NumberSet::includes(const NumberSet& other) const {
  return distance(other.mark_) <= 0 && std::all_of(other.ranges_.begin(), other.ranges_.end(), [&](const Range& range) {
           if (distance(range.end) <= 0) return true;
           return in_ranges(range.first) && distance(ranges_[range_reaching(range.first)].end) >= distance(range.end);
         });
}

void NumberSet::insert_out_of_order(Number number) {
  auto at = ranges_.insert(ranges_.begin() + range_reaching(number), {number, number + 1});
  if (at + 1 != ranges_.end() && at[1].first == at->end) {
    at->end = at[1].end;
    ranges_.erase(at + 1);
  }
  if (at != ranges_.begin() && at[-1].end == at->first) {
    at[-1].end = at->end;
    ranges_.erase(at);
  }
  if (ranges_.front().first == mark_) {
    mark_ = ranges_.front().end;
    ranges_.erase(ranges_.begin());
  }
}

}  // namespace belay::channel
