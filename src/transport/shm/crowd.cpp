#include "transport/shm/crowd.h"

#include <sched.h>

#include <algorithm>
#include <array>

#include "arch/syscall.h"
#include "arch/timing.h"

namespace belay::transport {
namespace {

// Other programs, and a rank whose bell was missed, get their turn this often.
constexpr std::uint64_t kLongestHold = 20 * arch::kTicksPerMicrosecond;
constexpr std::uint64_t kCensusPeriod = 500 * arch::kTicksPerMicrosecond;

}  // namespace

bool Crowd::core_is_wanted() {
  const std::uint64_t now = arch::ticks();
  if (idle_since_ == 0) idle_since_ = last_yield_ = now;
  if (!own_.doorbell.set_idle()) return false;

  const int core = sched_getcpu() + 1;
  if (core == 0) return true;
  if (own_.core.load(std::memory_order_relaxed) != core) own_.core.store(core, std::memory_order_relaxed);
  if (now - last_census_ > kCensusPeriod) {
    last_census_ = now;
    move_to_emptier_core(core);
  }
  // One that has never waited may be anywhere.
  const auto wants_core = [&](const Mailbox& other) {
    const int theirs = other.core.load(std::memory_order_relaxed);
    return (theirs == core || theirs == 0) && &other != &own_ && !other.doorbell.idle();
  };
  if (now - last_yield_ < kLongestHold && std::ranges::none_of(everyone_, wants_core)) return false;
  last_yield_ = now;
  return true;
}

void Crowd::move_to_emptier_core(int core) {
  cpu_set_t allowed{};
  if (arch::syscall(SYS_sched_getaffinity, 0, sizeof allowed, &allowed) < 0) return;
  std::array<std::uint16_t, CPU_SETSIZE + 1> awake{};
  for (const Mailbox& other : everyone_) {
    if (!other.doorbell.armed()) ++awake[std::min(other.core.load(std::memory_order_relaxed), CPU_SETSIZE)];
  }
  int best = core;
  for (int other = 1, left = CPU_COUNT(&allowed); left > 0; ++other) {
    if (!CPU_ISSET(other - 1, &allowed)) continue;
    --left;
    if (awake[other] < awake[best]) best = other;
  }
  if (awake[core] - awake[best] < 2) return;

  own_.core.store(best, std::memory_order_relaxed);
  cpu_set_t only{};
  CPU_SET(best - 1, &only);
  arch::syscall(SYS_sched_setaffinity, 0, sizeof only, &only);
  arch::syscall(SYS_sched_setaffinity, 0, sizeof allowed, &allowed);
}

}  // namespace belay::transport
