// Starting messages, and waiting. All with the gate held.
//
// Nothing moves unless some thread is in progress(): it polls the channel, then runs the tasks that have been woken.
// Every wait goes through a Waiter, which is where a checkpoint and other threads get their turn.
#pragma once

#include <cstddef>
#include <optional>

#include "base/list.h"
#include "channel/operation.h"

namespace belay::mpi {

// The operation may be done, and its listener called, before these return. A finished one can be started again.
void start(channel::Send& send);
void start(channel::Receive& receive);

// Sends at once if the whole message can leave now, which is usual for a short one; else does nothing.
bool send_now(int peer, const channel::Envelope& envelope, const channel::Buffer& buffer);

// For a message that will leave from a task: the first of `count` numbers in a row, taken inside the program's call
// that causes it. Each must be used exactly once, by a Send that has `numbered` set.
channel::Number reserve_numbers(int peer, channel::Number count = 1);

// Takes back a receive that nothing has matched yet. If that works it is done and cancelled on return.
void cancel(channel::Receive& receive);

// The oldest message that has arrived unreceived and fits `wanted`. For the library's own traffic.
struct Pending {
  channel::Envelope envelope;
  std::size_t bytes;
};
std::optional<Pending> peek(const channel::Envelope& wanted);

// Work that goes on in the background of any MPI call. Make it the listener of its operations.
class Task : public channel::Listener, private Link {
 public:
  // Has run() called from progress() soon.
  void wake();
  void on_done(channel::Operation& /*operation*/) override { wake(); }

 protected:
  Task() = default;
  Task(const Task&) = delete;
  ~Task();

  // Does what can be done without waiting. It may start operations, go Outside, and destroy the task; it is never
  // entered twice at once. It does not throw.
  virtual void run() = 0;

 private:
  friend class List<Task>;
  friend bool run_tasks();
  bool* destroyed_ = nullptr;  // set while it runs
  bool woken_ = false;
};

// One round. Returns whether anything happened.
bool progress();
// The same for a call that returns to the program at once, as a test or probe does. When ranks share cores, a
// fruitless round gives the core away.
void progress_once();

// What ends a wait.
enum class Woken {
  by_message,  // something that progress() does, or another thread's call
  by_memory,   // also a store by another rank into a SharedRegion, so the thread never sleeps long
};

// Spins, then yields, then sleeps.
class Waiter {
 public:
  explicit Waiter(Woken woken = Woken::by_message) : woken_(woken) {}
  void step();

 private:
  bool rung() const;
  bool keeps_core();
  void idle();

  Woken woken_;
  unsigned idle_rounds_ = 0;
  std::int64_t idle_since_ = 0;
  std::int64_t sleep_ = 0;
};

template <class Condition>
void wait_until(Condition&& condition, Woken woken = Woken::by_message) {
  for (Waiter waiter(woken); !condition();) waiter.step();
}

inline void wait(const channel::Operation& operation) {
  wait_until([&] { return operation.done; });
}

}  // namespace belay::mpi
