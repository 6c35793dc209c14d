// Lets jobs run, but not be checkpointed, in a tree that has no belay_snapshot yet.
#include <ctime>

#include "base/error.h"
#include "snapshot/identity.h"
#include "snapshot/snapshot.h"

namespace belay::snapshot {
struct Writer::State {};
void set_up() {}
Fd set_aside(Fd fd) { return fd; }
Pause::Pause(const std::vector<Range>&, std::chrono::milliseconds) { fail("this build cannot take checkpoints"); }
Pause::~Pause() = default;
Writer::Writer(Writer&&) noexcept = default;
Writer::~Writer() = default;
int Writer::fd() const { return -1; }
std::uint64_t Writer::result() { return 0; }
Saved save(Pause&, const SaveOptions&) { fail("this build cannot take checkpoints"); }
std::int64_t monotonic_nanoseconds() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1'000'000'000 + now.tv_nsec;
}
}  // namespace belay::snapshot
