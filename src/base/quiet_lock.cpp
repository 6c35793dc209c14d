#include "base/quiet_lock.h"

#include <linux/futex.h>

#include <climits>

namespace belay {

SignalSet QuietLock::acquire() {
  for (int mark = kHeld;; mark = kWanted) {
    const SignalSet mask = set_signal_mask(kAllSignals);
    int seen = kFree;
    if (word_.compare_exchange_strong(seen, mark)) return mask;
    if (seen == kHeld) word_.compare_exchange_strong(seen, kWanted);
    set_signal_mask(mask);
    arch::syscall(SYS_futex, &word_, FUTEX_WAIT_PRIVATE, kWanted, nullptr);
  }
}

void QuietLock::release(SignalSet mask) {
  release_plainly();
  set_signal_mask(mask);
}

void QuietLock::release_plainly() {
  // All are woken, since the one that was chosen might be ended before it passes the lock on.
  if (word_.exchange(kFree) == kWanted) arch::syscall(SYS_futex, &word_, FUTEX_WAKE_PRIVATE, INT_MAX);
}

}  // namespace belay
