// The threads that have waited for long, noted where a debugger can read them. A wait is noted only once it has been
// idle for kLongWaitNanoseconds, so the message path pays nothing. All with the gate held.
#pragma once

#include <array>
#include <cstdint>

#include "channel/operation.h"

namespace belay::mpi {

inline constexpr std::int64_t kLongWaitNanoseconds = 10'000'000;

// Read from outside the process, as debug::WaitRecord.
struct LongWait {
  std::uintptr_t thread = 0;
  const char* call = nullptr;  // null for a free place
  std::int64_t since = 0;      // when anything last happened
  std::int64_t now = 0;
  std::uint64_t looks = 0;       // fruitless rounds of progress
  const char* object = nullptr;  // the file of the program's code that made the call
  std::uintptr_t address = 0;    // of the call, as that file counts them
  std::uint32_t resting = 0;     // the thread is asleep or yielding just now
  std::uint32_t by_memory = 0;
  std::uint32_t rivals = 0;  // how many other threads could call MPI meanwhile
  std::uint32_t unused = 0;
};

struct LongWaits {
  // Null if too many threads wait.
  LongWait* note(std::int64_t since, std::int64_t now, bool by_memory);
  void end();

  bool any = false;
  channel::Envelope probed;  // by the newest blocking probe, which posts no receive
  std::array<LongWait, 16> places{};
};

inline constinit LongWaits long_waits;

// rank/ defines these. The first fills in `object` and `address`.
void find_caller(LongWait& wait);
unsigned rival_threads();

}  // namespace belay::mpi
