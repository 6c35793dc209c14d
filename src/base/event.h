// One choice that timing made in a rank, recorded so that a replay can make it again. channel/events.h gives them
// their meaning; the runtime only stores them.
#pragma once

#include <cstdint>

namespace belay {

struct Event {
  std::uint64_t misses;  // how many tests and probes had failed before it, since the rank began
  std::uint64_t value;
  std::uint32_t kind;
  std::int32_t source;
};

}  // namespace belay
