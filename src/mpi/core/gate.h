// The library's one lock. Whoever holds the gate may touch MPI state and the transports: an application thread inside
// a call, or the agent while it takes a checkpoint.
//
// The gate favours the thread that initialised MPI, which passes with two plain stores and no atomic instruction.
// Anyone else takes a mutex, withdraws the favour and waits for that thread to step out. The agent gives the favour
// back afterwards. A second application thread does not, so MPI_THREAD_MULTIPLE costs nothing until it is really used.
//
// Nobody holds the gate while sleeping or while running the user's code, so the agent never waits for the application.
#pragma once

#include <atomic>
#include <cstdint>

#include "arch/cpu.h"

namespace belay::mpi {

class Gate {
 public:
  // `call` names what the thread is doing. Returns false, without the gate, for all but the favoured thread.
  [[gnu::always_inline]] bool enter_favoured(const char* call) {
    const std::uintptr_t self = arch::thread_pointer();
    if (favoured_.load(std::memory_order_relaxed) != self) return false;
    favoured_call_.store(call, std::memory_order_relaxed);
    std::atomic_signal_fence(std::memory_order_seq_cst);  // withdraw() makes this a real fence when it matters
    if (favoured_.load(std::memory_order_acquire) == self) [[likely]]
      return true;
    favoured_call_.store(nullptr, std::memory_order_release);
    return false;
  }
  void enter_by_mutex(const char* call);
  void enter(const char* call) {
    if (!enter_favoured(call)) enter_by_mutex(call);
  }

  [[gnu::always_inline]] void leave() {
    if (mutex_call_) [[unlikely]]
      return leave_by_mutex();
    favoured_call_.store(nullptr, std::memory_order_release);
  }

  // For the holder: the call that it is in.
  const char* call() const { return mutex_call_ ? mutex_call_ : favoured_call_.load(std::memory_order_relaxed); }
  // For the one application thread that calls MPI, or a signal handler on it.
  bool held_by_caller() const { return call() != nullptr; }
  // For the holder: whether it should step out for a moment.
  bool wanted() const { return contenders_.load(std::memory_order_relaxed) != 0; }
  // For the holder: whether more than one application thread has been in.
  bool shared() const { return shared_; }

  // For the holder. Favours the calling thread, unless the gate is shared already; or stops doing so.
  void favour();
  void stop_favouring();

  // For the agent; prepare() before it is created.
  static void prepare();
  void close();
  void open();

 private:
  void leave_by_mutex();
  void lock();
  void unlock();
  void withdraw();
  void restore_favour();

  std::atomic<std::uintptr_t> favoured_ = 0;
  std::atomic<const char*> favoured_call_ = nullptr;
  const char* mutex_call_ = nullptr;
  std::atomic<int> contenders_ = 0;
  std::atomic<std::uint32_t> mutex_ = 0;
  std::atomic<std::uint32_t> agent_waiting_ = 0;
  std::uintptr_t last_thread_ = 0;  // of the application, to come in by the mutex
  bool in_use_ = false;
  bool shared_ = false;
  bool can_fence_ = false;
};

inline constinit Gate gate;

// Leaves the gate for a while: around the user's callbacks, and system calls that may block. Anything can happen
// meanwhile: other threads' calls, the callback's own, a checkpoint and a restart.
class Outside {
 public:
  Outside() : call_(gate.call()) { gate.leave(); }
  Outside(const Outside&) = delete;
  ~Outside() { gate.enter(call_); }

 private:
  const char* call_;
};

}  // namespace belay::mpi
