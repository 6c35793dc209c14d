// Sets of byte ranges of a file.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <vector>

namespace belay::snapshot::rollback {

inline constexpr std::uint64_t kEndOfAnyFile = INT64_MAX;

struct Span {
  std::uint64_t begin = 0;
  std::uint64_t end = 0;

  static Span of(std::uint64_t offset, std::uint64_t bytes) {
    offset = std::min(offset, kEndOfAnyFile);
    return {offset, offset + std::min(bytes, kEndOfAnyFile - offset)};
  }

  bool empty() const { return begin >= end; }
  std::uint64_t size() const { return empty() ? 0 : end - begin; }
  Span within(Span bounds) const { return {std::max(begin, bounds.begin), std::min(end, bounds.end)}; }
};

class Extents {
 public:
  void add(Span span) {
    if (span.empty()) return;
    auto next = first_reaching(span.begin);
    for (; next != ends_.end() && next->first <= span.end; next = ends_.erase(next)) {
      span = {std::min(span.begin, next->first), std::max(span.end, next->second)};
    }
    ends_.emplace(span.begin, span.end);
  }

  // The parts of `span` that are not in the set, in order.
  std::vector<Span> gaps(Span span) const {
    std::vector<Span> found;
    for (auto next = first_reaching(span.begin); next != ends_.end() && next->first < span.end; ++next) {
      if (next->first > span.begin) found.push_back({span.begin, next->first});
      span.begin = std::max(span.begin, next->second);
    }
    if (!span.empty()) found.push_back(span);
    return found;
  }

  // Where the range that reaches `offset` begins; `offset` if there is none.
  std::uint64_t start_of_run_to(std::uint64_t offset) const {
    const auto run = first_reaching(offset);
    return run == ends_.end() ? offset : std::min(run->first, offset);
  }

 private:
  std::map<std::uint64_t, std::uint64_t>::const_iterator first_reaching(std::uint64_t offset) const {
    const auto after = ends_.upper_bound(offset);
    return after != ends_.begin() && std::prev(after)->second >= offset ? std::prev(after) : after;
  }

  std::map<std::uint64_t, std::uint64_t> ends_;  // by beginning; no two touch
};

}  // namespace belay::snapshot::rollback
