// The channel as the core's message path and the rank's agent share it. The rest of the core uses progress.h.
#pragma once

#include <atomic>

#include "channel/endpoint.h"
#include "mpi/core/gate.h"
#include "mpi/core/progress.h"
#include "transport/doorbell.h"

namespace belay::mpi {

struct Engine {
  channel::Endpoint* endpoint = nullptr;
  transport::Doorbell* doorbell = nullptr;  // changes with the transports

  // Counts that only grow, from which the agent tells what the application is doing without taking the gate.
  std::atomic<std::uint32_t> rounds = 0;
  std::atomic<std::uint32_t> idle_rounds = 0;
};

inline constinit Engine engine;

enum class Patience {
  look,  // at what has happened already
  test,  // after one round of progress
  wait,
};

void replay_failed(const char* call);

// Makes a choice that timing decides, or during a replay the one that it decided before. `find` gives a choice that
// is possible now, if there is one; `possible` says whether a given one is. Returns nothing if a test fails.
template <class Find, class Possible>
std::optional<std::uint64_t> choose(channel::Choice kind, Patience patience, Find&& find, Possible&& possible) {
  using Is = channel::Events::Attempt::Is;
  channel::Events* events = engine.endpoint->events();
  bool out_of_patience = patience == Patience::look;
  // A restart can fall inside any step, so the past is asked again after each.
  for (Waiter waiter;;) {
    if (!events) [[likely]] {
      if (const std::optional<std::uint64_t> choice = find(); choice || out_of_patience) return choice;
    } else {
      const auto attempt = events->attempt(kind, patience != Patience::wait, out_of_patience, find, possible);
      if (attempt.is == Is::chosen) return attempt.value;
      if (attempt.is == Is::missed) return {};
      if (attempt.is == Is::diverged) replay_failed(gate.call());
    }
    patience != Patience::wait && !std::exchange(out_of_patience, true) ? progress_once() : waiter.step();
  }
}

// For a choice between yes and no. A wait needs no record, since it has only one outcome.
template <class Condition>
bool test_or_wait(Patience patience, Condition&& condition) {
  if (patience == Patience::wait) return wait_until(condition), true;
  const auto find = [&] { return condition() ? std::optional<std::uint64_t>(0) : std::nullopt; };
  return choose(channel::Choice::test, patience, find, [&](std::uint64_t) { return condition(); }).has_value();
}

}  // namespace belay::mpi
