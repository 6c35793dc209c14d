// What the guest's side and the host's side share. Everything declared here may be used in the guest, in a diverted
// system call and in a signal handler.
#pragma once

#include <arch/syscall.h>
#include <sys/types.h>

#include <atomic>
#include <cstdint>

#include "base/quiet_lock.h"

namespace belay::guest {

// The host's thread that is calling the guest.
struct Caller {
  std::uintptr_t thread_pointer = 0;  // its own
  pid_t thread = 0;
  bool mask_changed = false;  // by the guest, during this call
  SignalSet mask = 0;         // from before that
  volatile std::uintptr_t escape = 0;
};

enum class Loss { kNone, kExited, kRaised, kCrashed, kRevoked, kGaveUp };

struct State {
  std::atomic<pid_t> process = 0;  // the kernel's id for it; 0 without a guest. A forked child has another.
  unsigned generation = 0;         // changes with every boot and discard
  std::uintptr_t thread_pointer = 0;
  bool switch_by_instruction = false;

  Caller caller;
  std::atomic<bool> inside = false;  // the caller is in the guest, or about to be

  std::atomic<Loss> loss = Loss::kNone;
  std::atomic<bool> loss_claimed = false;
  int loss_number = 0;  // an exit status or a signal
  const char* loss_text = nullptr;

  pid_t main_thread = 0;
  int booted_event = -1;
  int lost_event = -1;
  int litter_folder = -1;
};

extern State state;

inline bool guest_is_in_this_process() { return state.process != 0 && state.process == arch::syscall(SYS_getpid); }

// Only the first loss counts.
void note_loss(Loss loss, int number, const char* text = nullptr);
// Ends the calling thread if it is the guest's, and else returns false from its Guest::call().
[[noreturn]] void leave_guest();

void post_event(int event);

// Guards the arena and the descriptors, so that a system call and its record are one step.
extern QuietLock records_lock;

}  // namespace belay::guest
