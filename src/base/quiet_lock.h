// A lock whose holder has all signals blocked, so that it is never parked, ended or interrupted by a handler half way.
// One who waits for it has not. It uses no thread-local data, and may be taken in a signal handler.
#pragma once

#include <arch/syscall.h>

#include <atomic>
#include <cstdint>

namespace belay {

// A set of signals as the kernel has it.
using SignalSet = std::uint64_t;
constexpr SignalSet signal_bit(int signal) { return SignalSet{1} << (signal - 1); }

inline SignalSet set_signal_mask(SignalSet mask) {
  constexpr int kSetMask = 2;
  SignalSet before = 0;
  arch::syscall(SYS_rt_sigprocmask, kSetMask, &mask, &before, sizeof mask);
  return before;
}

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
