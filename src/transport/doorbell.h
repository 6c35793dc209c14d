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
    if (armed_.load(std::memory_order_relaxed) != 0) [[unlikely]] {
      if (armed_.exchange(0) != 0) futex_wake(armed_);
    }
  }

  // Returns whether it was armed already.
  bool arm() { return armed_.exchange(1) != 0; }
  // Only passes the bell's address to the kernel, so the bell may be unmapped meanwhile.
  void sleep(std::int64_t nanoseconds) const { futex_wait(armed_, 1, nanoseconds); }

 private:
  std::atomic<std::uint32_t> armed_ = 0;
};

}  // namespace belay::transport
