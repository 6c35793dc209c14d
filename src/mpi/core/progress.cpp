#include "mpi/core/progress.h"

#include <algorithm>

#include "arch/syscall.h"
#include "base/error.h"
#include "mpi/core/engine.h"
#include "mpi/core/process.h"
#include "mpi/core/waits.h"

namespace belay::mpi {
namespace {

constinit List<Task> woken_tasks;

// Rounds of polling before a waiting thread first gives its core away. A round takes 5 to 50 ns.
constexpr unsigned kSpinRounds = 4000;
constexpr unsigned kCrowdedSpinRounds = 4;
constexpr unsigned kSharedSpinRounds = 100;  // long enough for a prompt answer, which saves two thread switches
constexpr unsigned kContendedSpinRounds = 200;
constexpr unsigned kTightSpinRounds = 100;

// Waking a sleeper costs tens of microseconds, so a thread yields for this long before it sleeps.
constexpr std::int64_t kYieldNanoseconds = 5'000'000;
// A yield that takes this long gave the core to something that computes. A yielder then waits out whole time slices,
// whereas a sleeper is woken at once; so for a while threads sleep instead.
constexpr std::int64_t kSlowYieldNanoseconds = 700'000;
constexpr std::int64_t kCrowdedSlowYieldNanoseconds = 8'000'000;  // a round of the siblings' copying takes less
constexpr std::int64_t kContendedNanoseconds = 20'000'000;

constexpr std::int64_t kFirstSleepNanoseconds = 20'000;
constexpr std::int64_t kLongestSleepNanoseconds = 50'000'000;
constexpr std::int64_t kLongestPolledSleepNanoseconds = 250'000;

// It varies, or two ranks that each run the wrong thread would switch at the same moment for ever.
unsigned shared_spin_rounds = kSharedSpinRounds;
std::int64_t contended_until = 0;
bool contended = false;
unsigned fruitless_tests = 0;

void count_up(std::atomic<std::uint32_t>& counter) {
  counter.store(counter.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
}

void yield_core() {
  const Outside outside;
  arch::syscall(SYS_sched_yield);
}

class Resting {
 public:
  explicit Resting(LongWait* wait) : wait_(wait) {
    if (wait_) wait_->resting = 1;
  }
  Resting(const Resting&) = delete;
  ~Resting() {
    if (wait_) wait_->resting = 0;
  }

 private:
  LongWait* wait_;
};

}  // namespace

void start(channel::Send& send) { engine.endpoint->start(send); }
void start(channel::Receive& receive) { engine.endpoint->start(receive); }
void cancel(channel::Receive& receive) { engine.endpoint->cancel(receive); }

bool send_now(int peer, const channel::Envelope& envelope, const channel::Buffer& buffer) {
  return engine.endpoint->send_now(peer, envelope, buffer);
}

channel::Number reserve_numbers(int peer, channel::Number count) {
  return engine.endpoint->reserve_numbers(peer, count);
}

std::optional<Pending> peek(const channel::Envelope& wanted) {
  const channel::Inbound* message = engine.endpoint->peek(wanted);
  return message ? std::optional(Pending{message->envelope, message->bytes}) : std::nullopt;
}

void replay_failed(const char* call) {
  engine.endpoint->diverge(fmt::format("it called {} where it had done something else before", call));
}

Task::~Task() {
  if (linked()) unlink();
  if (destroyed_) *destroyed_ = true;
}

void Task::wake() {
  if (!std::exchange(woken_, true) && !destroyed_) woken_tasks.push_back(*this);
}

// Runs one task, so that one that keeps waking itself cannot keep the channel from being polled.
[[gnu::noinline]] bool run_tasks() {
  Task& task = woken_tasks.pop_front();
  bool destroyed = false;
  task.woken_ = false;
  task.destroyed_ = &destroyed;
  task.run();
  if (destroyed) return true;
  task.destroyed_ = nullptr;
  if (task.woken_) woken_tasks.push_back(task);
  return true;
}

[[gnu::always_inline]] inline bool poll_and_run() {
  count_up(engine.rounds);
  bool moved = engine.endpoint->poll();
  if (!woken_tasks.empty()) moved = run_tasks();
  if (moved && gate.shared()) [[unlikely]]
    engine.doorbell->ring();  // it may have been what a sleeping thread waits for
  return moved;
}

bool progress() { return poll_and_run(); }

[[gnu::noinline]] void progress_once() {
  constexpr int kMostRounds = 64;
  int rounds = 0;
  while (rounds < kMostRounds && progress()) ++rounds;
  if (rounds != 0) {
    fruitless_tests = 0;
    return;
  }
  count_up(engine.idle_rounds);
  // A program may test between steps of real work, so only a long run of tests is taken for waiting.
  if (++fruitless_tests < (process.crowded ? 4 : 1024)) return;
  fruitless_tests = 0;
  yield_core();
}

bool Waiter::rung() const {
  return woken_ == Woken::by_message && engine.endpoint->woken_by_near_only() && !gate.shared();
}

bool Waiter::keeps_core() {
  ++idle_rounds_;
  if (process.crowded) {
    const bool may_ask = rung() && !contended && sleep_ == 0;
    return may_ask ? !engine.endpoint->core_is_wanted() : idle_rounds_ < kCrowdedSpinRounds;
  }
  if (gate.shared()) return idle_rounds_ < shared_spin_rounds;
  return idle_rounds_ < (contended ? kContendedSpinRounds : kSpinRounds);
}

[[gnu::noinline]] void Waiter::step() {
  if (poll_and_run()) {
    idle_rounds_ = 0;
    idle_since_ = sleep_ = 0;
    if (long_waits.any) [[unlikely]]
      long_waits.end();
    if (gate.wanted()) yield_core();
  } else if (!gate.wanted() && keeps_core()) {
    if (idle_rounds_ > kTightSpinRounds) arch::relax();
  } else {
    idle();
  }
}

[[gnu::noinline]] void Waiter::idle() {
  count_up(engine.idle_rounds);
  const std::int64_t now = steady_nanoseconds();
  if (idle_since_ == 0) {
    idle_since_ = now;
    shared_spin_rounds = kSharedSpinRounds << now % 3;
  }
  const bool worth_noting = now - idle_since_ > kLongWaitNanoseconds;
  const Resting resting(worth_noting ? long_waits.note(idle_since_, now, woken_ == Woken::by_memory) : nullptr);
  contended = now < contended_until;
  const bool rung = this->rung();
  // What rings no bell is found sooner by yielding, so long as the core is this rank's own.
  const bool has_waited_long = now - idle_since_ > kYieldNanoseconds && (rung || process.crowded || gate.shared());
  if (gate.wanted() || (!contended && !has_waited_long)) {
    yield_core();
    const std::int64_t later = steady_nanoseconds();
    if (later - now > (process.crowded ? kCrowdedSlowYieldNanoseconds : kSlowYieldNanoseconds))
      contended_until = later + kContendedNanoseconds;
    return;
  }

  // After arming, the caller looks once more before the first sleep.
  transport::Doorbell& doorbell = *engine.doorbell;
  if (!doorbell.arm()) {
    sleep_ = 0;
    return;
  }
  sleep_ =
      std::clamp(4 * sleep_, kFirstSleepNanoseconds, rung ? kLongestSleepNanoseconds : kLongestPolledSleepNanoseconds);
  const Outside outside;
  doorbell.sleep(sleep_);
}

}  // namespace belay::mpi
