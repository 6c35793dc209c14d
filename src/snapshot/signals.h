// Signal actions, pending signals and timers.
#pragma once

#include <sys/time.h>

#include <arch/kernel_action.h>
#include <array>
#include <csignal>
#include <vector>

#include "snapshot/threads.h"

namespace belay::snapshot {

class SavedSignals {
 public:
  // During a Pause.
  SavedSignals();

  void restore_actions() const;
  // Once the threads exist.
  void restore_timers_and_pending() const;

 private:
  struct Timer {
    int id = 0;
    clockid_t clock = 0;
    const Thread* clocked = nullptr;  // for the clock of a thread
    sigevent event{};
    const Thread* thread = nullptr;  // for SIGEV_THREAD_ID
    itimerspec setting{};
  };
  struct Pending {
    const Thread* thread;  // or null, for the process
    siginfo_t info;
  };

  void list_timers();
  bool read_timers();
  void note_pending_for_process();
  void note_pending_for(const Thread& thread);

  std::array<arch::KernelAction, NSIG> actions_{};
  std::array<itimerval, 3> interval_timers_{};
  std::vector<Timer> timers_;
  std::vector<Pending> pending_;
};

}  // namespace belay::snapshot
