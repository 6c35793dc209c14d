// The events of a rank, and the event logger, with no I/O.
//
// A daemon keeps the events of its ranks, which is enough when a rank dies. Against the death of its host it also sends
// them to its parent in the tree, which is thus its logger. That takes one hop and no connection of its own, spreads
// the load as the tree does, and replaces a lost logger by the adoption that takes place anyway. And since output and
// answers travel to the same parent behind the events, they never need to wait for an acknowledgement.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "base/event.h"
#include "base/fields.h"

namespace belay::runtime {

// A stretch of one rank's events, which are numbered from the start of the program.
struct EventLog {
  std::uint64_t first = 0;
  std::string events;  // whole Events
  std::uint64_t misses = 0;
  std::uint64_t needed_from = 0;  // the rank's newest committed image holds the effect of those before
  BELAY_FIELDS(first, events, misses, needed_from)

  std::uint64_t end() const { return first + events.size() / sizeof(Event); }
  bool reaches(std::uint64_t position) const { return first <= position && position <= end(); }
  // The part from a position that it reaches.
  EventLog from(std::uint64_t position) const;
  // Appends what follows on from it, and drops what is no longer needed.
  void extend(const EventLog& next);
};

using EventLogs = std::map<int, EventLog>;  // by rank

// From a daemon to its logger.
struct EventBatch {
  std::uint64_t life = 0;  // the order that last started the whole job; events from before it are void
  std::uint32_t epoch = 0;
  std::uint64_t round = 0;  // of the epoch's event board
  bool whole = false;       // else it follows on from the last batch
  EventLogs logs;
  BELAY_FIELDS(life, epoch, round, whole, logs)
};

// What a logger holds for its children.
class Ledger {
 public:
  void restart(std::uint64_t life);
  void record(int child, EventBatch batch);
  // A rank that is missing from the result cannot be replayed.
  EventLogs logs_of(const std::vector<int>& daemons) const;

 private:
  std::uint64_t life_ = 0;
  std::map<int, EventLogs> logs_;
};

}  // namespace belay::runtime
