// The ids that the application knows, and the kernel's for the same process and threads.
//
// A restored thread keeps its old id in glibc's control block, since the locks that it holds have that id in them. So
// every call that hands an id to the kernel is interposed. Between looking an id up and using it, such a call blocks
// the signal that parks threads: a restore in between would make the id stale.
#pragma once

#include <sys/types.h>

#include <atomic>
#include <csignal>

#include "base/signal_set.h"

namespace belay::snapshot {

// glibc's SIGSETXID, which its functions let no application block, catch or wait for.
inline constexpr int kParkSignal = 33;

#define BELAY_THREAD_LOCAL __attribute__((tls_model("initial-exec"))) thread_local constinit

// How often this process has been restored.
extern constinit std::atomic<unsigned> restore_count;

// Calls `read` again if a restore came in its midst.
template <class Read>
auto within_one_life(Read read) {
  for (;;) {
    const unsigned before = restore_count;
    const auto value = read();
    if (restore_count == before) return value;
  }
}

// Calls `call` while this thread cannot be parked.
// All signals wait, not just the one that parks: a handler that ran meanwhile might never return to unblock it.
template <class Call>
auto unparked(Call call) {
  const SignalSet before = set_signal_mask(kAllSignals);
  const auto result = call();
  set_signal_mask(before);
  return result;
}

void note_identity();

// In a restored process, first this, and then each thread for itself.
void renew_process_id();
void renew_thread_id();

// The kernel's id for one of this process's that the application knows. Any other is returned as it is.
pid_t kernel_id(pid_t id);
// The same where a process is meant. A child, or a forked process itself, may have been given one of the old ids.
pid_t kernel_process_id(pid_t id);

}  // namespace belay::snapshot
