// A whole job under one seed: the product's endpoints, with a model of the runtime around them. Checkpoints, commits,
// event logging and failures fall between any two steps of the ranks, and failures also inside all of those.
#pragma once

#include <cstdint>
#include <string>

namespace belay::channel::sim {

enum class Grouping { job, node, rank };

// A safety rule to take out, to show that the checks would notice.
enum class Sabotage {
  none,
  no_drain,            // save without waiting for frames in flight
  no_wait_for_logger,  // messages leave the host at once
  only_own_events,     // they wait for the sender's events, not the whole host's
  trim_before_commit,  // logs are trimmed when an image is made
  forget_matches,      // wildcards are not replayed
  forget_misses,       // failed tests are not replayed
  send_during_replay,  // new messages leave before the old ones are checked
};

struct Scenario {
  std::uint64_t seed = 0;
  Grouping grouping = Grouping::rank;
  bool repeatable = true;  // else a restored program sends other bytes
  Sabotage sabotage = Sabotage::none;
};

struct Verdict {
  std::string violation;  // empty if all checks held
  bool fell_back = false;
  int failures = 0;
  int overlapping_failures = 0;  // during a recovery or a replay
};

Verdict simulate(const Scenario& scenario);

}  // namespace belay::channel::sim
