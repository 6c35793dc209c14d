#include "runtime/protocol/event_log.h"

#include <algorithm>

#include "base/error.h"

namespace belay::runtime {

EventLog EventLog::from(std::uint64_t position) const {
  BELAY_ASSERT(reaches(position));
  return {position, events.substr((position - first) * sizeof(Event)), misses, needed_from};
}

void EventLog::extend(const EventLog& next) {
  BELAY_ASSERT(next.first == end());
  events += next.events;
  misses = std::max(misses, next.misses);
  needed_from = std::max(needed_from, next.needed_from);
  if (needed_from > first && reaches(needed_from)) *this = from(needed_from);
}

void Ledger::restart(std::uint64_t life) {
  life_ = life;
  logs_.clear();
}

void Ledger::record(int child, EventBatch batch) {
  if (batch.life != life_) return;
  if (batch.whole) {
    logs_[child] = std::move(batch.logs);
  } else if (logs_.contains(child)) {
    for (const auto& [rank, next] : batch.logs) logs_[child].at(rank).extend(next);
  }
}

EventLogs Ledger::logs_of(const std::vector<int>& daemons) const {
  EventLogs found;
  for (const int daemon : daemons) {
    if (logs_.contains(daemon)) found.insert(logs_.at(daemon).begin(), logs_.at(daemon).end());
  }
  return found;
}

}  // namespace belay::runtime
