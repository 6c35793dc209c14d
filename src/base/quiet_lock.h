// A lock whose holder has all signals blocked, so that it is never parked, ended or interrupted by a handler half way.
// One who waits for it has not. It uses no thread-local data, and may be taken in a signal handler.
#pragma once

#include <atomic>

#include "base/signal_set.h"

namespace belay {

class QuietLock {
 public:
  SignalSet acquire();
  void release(SignalSet mask);

  // For a holder whom no signal will disturb, and for a restored or forked process.
  void acquire_plainly() { set_signal_mask(acquire()); }
  void release_plainly();

  class Held {
   public:
    explicit Held(QuietLock& lock) : lock_(lock), mask_(lock.acquire()) {}
    ~Held() { lock_.release(mask_); }
    Held(const Held&) = delete;
    Held& operator=(const Held&) = delete;

   private:
    QuietLock& lock_;
    SignalSet mask_;
  };

 private:
  enum : int { kFree, kHeld, kWanted };
  std::atomic<int> word_ = kFree;
};

}  // namespace belay
