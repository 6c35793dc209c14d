// Parks the threads of the process, and starts them again in a restored one.
//
// A thread is parked inside a signal handler, so the kernel has put its registers, signal mask and alternate stack on
// its own stack, which is saved as memory. A restored thread is a new kernel thread that re-enters the handler.
#pragma once

#include <sys/types.h>

#include <arch/context.h>
#include <atomic>
#include <cstdint>
#include <map>

namespace belay::snapshot {

struct Thread {
  enum class State : std::uint8_t { kRunning, kSignalled, kParked, kAbandoned };

  // A system call that the thread was seen blocked in, just before it was signalled.
  struct BlockedCall {
    long number = -1;
    std::uintptr_t sp = 0;
    std::uintptr_t pc = 0;
  };

  std::atomic<State> state = State::kRunning;
  pid_t tid = 0;  // the kernel's, renewed by a restore
  bool is_main = false;
  bool has_pending_signals = false;
  bool uses_matrix_registers = false;
  BlockedCall blocked_call;

  arch::Context context;
  std::uintptr_t thread_pointer = 0;
  std::uintptr_t robust_list = 0;
  std::size_t robust_list_bytes = 0;
  pid_t* cleared_at_exit = nullptr;
  char name[16] = {};
};

void install_parking_handler();

// During a Pause: the parked threads, by the ids that they had when it began.
const std::map<pid_t, Thread*>& parked_threads();

// Notes the agent's own state, all but its context. Throws a Failure if some thread cannot be saved.
Thread& note_agent();

// In a restored process, on the restorer's stack, with all signals blocked. Starts every thread in its context, and
// becomes the main one. Throws a Failure only before it has started the agent.
[[noreturn]] void revive_threads(std::uintptr_t vdso);
// For the agent. When it returns, no thread is on the restorer's stack, and all have their new ids.
void await_revived_threads();

}  // namespace belay::snapshot
