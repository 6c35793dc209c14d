// What the machine takes for the least that a case needs, with no MPI call in the timed part.

#include <sched.h>

#include <atomic>

#include "micro.h"

namespace micro {
namespace {

// One way, for a counter that ranks 0 and 1 pass to and fro in a single cache line.
double line(int /*size*/) {
  std::atomic<long>* counter = nullptr;
  MPI_Win window = MPI_WIN_NULL;
  MPI_Win_allocate_shared(rank == 0 ? sizeof *counter : 0, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &counter, &window);
  MPI_Aint bytes = 0;
  int unit = 0;
  MPI_Win_shared_query(window, 0, &bytes, &unit, &counter);
  if (rank == 0) counter->store(2);
  const double seconds = time_steps([&](long step) {
    if (rank >= 2) return;
    while (counter->load(std::memory_order_acquire) != 2 * step + rank) {
    }
    counter->store(2 * step + rank + 1, std::memory_order_release);
  });
  MPI_Win_free(&window);
  return seconds / 2;
}

// Writing a payload, one copy of it and checking that, all on one core.
double copy(int bytes) {
  const Payload out(bytes), in(bytes);
  return time_steps([&](long step) {
    out.write(stamp(step));
    std::memcpy(in.data(), out.data(), bytes);
    asm volatile("" : : "r"(in.data()) : "memory");  // or the compiler would know what the check finds
    in.check(stamp(step));
  });
}

// Every rank gets one turn on a core.
double turn(int /*size*/) {
  return time_steps([](long /*step*/) { sched_yield(); });
}

}  // namespace

std::vector<Case> floor_cases() { return {{"floor-line", line}, {"floor-copy", copy}, {"floor-turn", turn}}; }

}  // namespace micro
