// Wakes a rank that has run out of things to do.
//
// Whoever gives a rank work publishes the work and then looks at the bell, with no fence between, since one would
// double the cost of a send. So a ring can be missed if it crosses the moment of arming. The sleeper covers that: its
// first sleep after arming is short, and it polls again before each longer one.
#pragma once

#include <atomic>
#include <cstdint>

#include "base/futex.h"

namespace belay::transport {

class Doorbell {
 public:
  void ring() {
    if (state_.load(std::memory_order_relaxed) != kBusy) [[unlikely]] {
      if (state_.exchange(kBusy) == kArmed) futex_wake(state_);
    }
  }

  // Whether its owner has had no ring since it last ran out of things to do.
  bool idle() const { return state_.load(std::memory_order_relaxed) != kBusy; }
  bool armed() const { return state_.load(std::memory_order_relaxed) == kArmed; }

  // For an owner that has nothing to do, but stays awake. Returns whether it had said so already.
  bool set_idle() { return idle() || state_.exchange(kIdle) != kBusy; }
  // Returns whether it was armed already.
  bool arm() { return state_.exchange(kArmed) == kArmed; }
  // Only passes the bell's address to the kernel, so the bell may be unmapped meanwhile.
  void sleep(std::int64_t nanoseconds) const { futex_wait(state_, kArmed, nanoseconds); }

 private:
  enum : std::uint32_t { kBusy, kArmed, kIdle };
  std::atomic<std::uint32_t> state_ = kBusy;
};

}  // namespace belay::transport
