#include "channel/events.h"

#include <algorithm>

namespace belay::channel {

void Events::attach(EventStore& store, std::span<const Event> replay, std::uint64_t misses) {
  store_ = &store;
  position_ += replay.size();
  misses_known_ = std::max(misses_known_, misses);
  for (const Event& event : replay) {
    const auto kind = static_cast<Choice>(event.kind);
    if (kind == Choice::match || kind == Choice::cancel) fates_[event.value] = event.source;
    if (kind == Choice::clock) readings_[event.source].push_back(event.value);
    if (kind != Choice::match && kind != Choice::clock) choices_.push_back(event);
    misses_known_ = std::max(misses_known_, event.misses);
  }
}

Events::Past Events::upcoming(Choice kind) const {
  if (misses_ < (choices_.empty() ? misses_known_ : choices_.front().misses)) return {Past::Is::miss};
  if (choices_.empty()) return {};
  if (static_cast<Choice>(choices_.front().kind) != kind) return {Past::Is::another_kind};
  return {Past::Is::value, choices_.front().value};
}

void Events::miss() {
  if (++misses_ <= misses_known_) return;
  misses_known_ = misses_;
  store_->count_misses(misses_);
}

void Events::choose(Choice kind, std::uint64_t value) {
  if (choices_.empty()) return record(kind, value, kCancelled);
  choices_.pop_front();
}

std::uint64_t Events::read_clock(int clock, std::uint64_t now) {
  const auto past = readings_.find(clock);
  if (past == readings_.end()) return record(Choice::clock, now, clock), now;
  const std::uint64_t reading = past->second.front();
  past->second.pop_front();
  if (past->second.empty()) readings_.erase(past);
  return reading;
}

void Events::record_match(std::uint64_t ordinal, int source) { record(Choice::match, ordinal, source); }

void Events::record(Choice kind, std::uint64_t value, int source) {
  store_->append({misses_, value, static_cast<std::uint32_t>(kind), source});
  ++position_;
}

std::optional<int> Events::fate(std::uint64_t ordinal) const {
  const auto found = fates_.find(ordinal);
  return found == fates_.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace belay::channel
