#include "mpi/core/gate.h"

#include <linux/membarrier.h>
#include <sys/single_threaded.h>

#include "arch/syscall.h"
#include "base/futex.h"

namespace belay::mpi {
namespace {

enum : std::uint32_t { kUnlocked, kLocked, kLockedWithSleepers };
constexpr int kLockSpins = 100;

long membarrier(int command) { return arch::syscall(SYS_membarrier, command, 0, 0); }

// Some sandboxes forbid the call. Every thread then takes the mutex.
bool have_membarrier() {
  const long commands = membarrier(MEMBARRIER_CMD_QUERY);
  return commands > 0 && (commands & MEMBARRIER_CMD_PRIVATE_EXPEDITED) != 0;
}

}  // namespace

// Instant in a process of one thread, and else a wait of some milliseconds that is put off until it is needed.
void Gate::prepare() {
  if (__libc_single_threaded) membarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED);
}

void Gate::lock() {
  std::uint32_t expected = kUnlocked;
  if (mutex_.compare_exchange_strong(expected, kLocked, std::memory_order_acquire)) return;
  ++contenders_;
  for (int spin = 0; spin < kLockSpins; ++spin) {
    arch::relax();
    expected = kUnlocked;
    if (mutex_.load(std::memory_order_relaxed) == kUnlocked && mutex_.compare_exchange_strong(expected, kLocked)) {
      --contenders_;
      return;
    }
  }
  while (mutex_.exchange(kLockedWithSleepers) != kUnlocked) futex_wait(mutex_, kLockedWithSleepers, 1'000'000'000);
  --contenders_;
}

void Gate::unlock() {
  if (mutex_.exchange(kUnlocked, std::memory_order_release) == kLockedWithSleepers) futex_wake(mutex_, 1);
}

void Gate::withdraw() {
  if (favoured_.load(std::memory_order_relaxed) != 0) {
    membarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED);
    favoured_.store(0);
    membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED);
  }
  if (!favoured_call_.load(std::memory_order_acquire)) return;
  ++contenders_;
  // It tells nobody when it leaves, since that would cost it on every call.
  const std::atomic<std::uint32_t> never = 0;
  for (std::int64_t pause = 5'000; favoured_call_.load(std::memory_order_acquire);
       pause += pause < 500'000 ? pause : 0) {
    futex_wait(never, 0, pause);
  }
  --contenders_;
}

void Gate::enter_by_mutex(const char* call) {
  while (agent_waiting_.load(std::memory_order_acquire) != 0) futex_wait(agent_waiting_, 1, 1'000'000'000);
  lock();
  const std::uintptr_t self = arch::thread_pointer();
  if (last_thread_ != self) [[unlikely]] {
    withdraw();
    shared_ = shared_ || (last_thread_ != 0 && in_use_);
    last_thread_ = self;
  }
  mutex_call_ = call;
}

void Gate::leave_by_mutex() {
  mutex_call_ = nullptr;
  restore_favour();
  unlock();
}

void Gate::restore_favour() {
  if (in_use_ && !shared_ && can_fence_) favoured_.store(last_thread_, std::memory_order_release);
}

void Gate::favour() {
  in_use_ = true;
  can_fence_ = have_membarrier();
}

void Gate::stop_favouring() {
  in_use_ = false;
  favoured_.store(0, std::memory_order_relaxed);
}

void Gate::close() {
  agent_waiting_ = 1;  // or busy threads could pass the mutex among themselves for ever
  lock();
  withdraw();
}

void Gate::open() {
  can_fence_ = have_membarrier();  // this may be another host by now
  restore_favour();
  unlock();
  agent_waiting_ = 0;
  futex_wake(agent_waiting_);
}

}  // namespace belay::mpi
