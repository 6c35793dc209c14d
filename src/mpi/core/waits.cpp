#include "mpi/core/waits.h"

#include <algorithm>

#include "mpi/core/gate.h"

namespace belay::mpi {

LongWait* LongWaits::note(std::int64_t since, std::int64_t now, bool by_memory) {
  const std::uintptr_t self = arch::thread_pointer();
  auto* wait = std::ranges::find(places, self, &LongWait::thread);
  // The caller holds the gate, so any other thread that still waits is resting.
  if (wait == places.end()) wait = std::ranges::find(places, 0u, &LongWait::resting);
  if (wait == places.end()) return nullptr;
  if (wait->thread != self || wait->since != since || !wait->call) {
    *wait = {.thread = self, .since = since, .by_memory = by_memory};
    find_caller(*wait);
    wait->call = gate.call();
    any = true;
  }
  wait->now = now;
  wait->rivals = rival_threads();
  ++wait->looks;
  return wait;
}

void LongWaits::end() {
  any = false;
  for (LongWait& wait : places) {
    if (!wait.resting) wait.call = nullptr;
    any = any || wait.call;
  }
}

}  // namespace belay::mpi
