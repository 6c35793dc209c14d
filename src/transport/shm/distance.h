// Whether the reader of a ring is far from its writer: so far that a line from its cache is no quicker than one from
// memory, as between the chiplets or sockets of a large host. Long frames then go twice as fast if they bypass the
// caches; between near cores that would halve their speed. Schedulers and hypervisors move ranks at any time, so now
// and then both kinds of line are timed.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <utility>

#include "arch/cpu.h"
#include "arch/timing.h"

namespace belay::transport {

// Changes with each frame that the reader takes. It must lie far from all that the writer uses: a processor that
// fetches lines on a guess would make the reader seem near.
using Echo = std::atomic<std::uint64_t>;

class Distance {
 public:
  bool is_far(const Echo& echo) {
    if (--until_trial_ < 0) [[unlikely]]
      measure(echo);
    return votes_ > 0;
  }

 private:
  static constexpr int kMostVotes = 2;
  static constexpr int kUsesPerTrial = 60;
  static constexpr int kUsesPerTrialInDoubt = 3;

  [[gnu::noinline]] void measure(const Echo& echo) {
    until_trial_ = kUsesPerTrialInDoubt;
    std::uint64_t heard = 0;
    const std::uint64_t from_reader = arch::ticks_for([&] { heard = echo.load(std::memory_order_relaxed); });
    if (std::exchange(heard_, heard) == heard) return;  // the line was still here

    alignas(arch::kCacheLine) static volatile char line[arch::kCacheLine];
    line[0] = 0;  // or it would be the page of zeros, which other processes keep in their caches
    arch::evict(const_cast<char*>(line));
    const std::uint64_t from_memory = arch::ticks_for([] { return line[0]; });
    const bool far = 4 * from_reader > 3 * from_memory;
    votes_ = std::clamp(votes_ + (far ? 1 : -1), 1 - kMostVotes, kMostVotes);
    if (votes_ == (far ? kMostVotes : 1 - kMostVotes)) until_trial_ = kUsesPerTrial;
  }

  int until_trial_ = 0;
  int votes_ = 0;
  std::uint64_t heard_ = 0;
};

}  // namespace belay::transport
