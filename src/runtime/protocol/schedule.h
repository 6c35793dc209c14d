// When to checkpoint.
#pragma once

#include <optional>

#include "runtime/job.h"
#include "runtime/protocol/services.h"

namespace belay::runtime {

struct Experience {
  Duration elapsed{};  // since the launcher started
  Duration cost{};     // of the last checkpoint; zero before the first
  int hosts = 1;
  int failures = 0;
};

// From one checkpoint's end to the next one's start; nothing without --every.
std::optional<Duration> checkpoint_interval(const Options& options, const Experience& experience);

// With recovery groups, the periodic checkpoints take one group at a time, spread evenly over the interval so that the
// file system sees no burst. After a few intervals of that comes an anchor, from which a new launcher can restart.
struct Turn {
  Duration delay;
  std::optional<int> group;  // nothing for the whole job
};
Turn next_turn(int& counter, int groups, Duration interval);

// When, after the launcher's start, to begin the last checkpoint of a job that must be gone at `limit`.
Duration last_checkpoint_time(Duration limit, Duration cost);

}  // namespace belay::runtime
