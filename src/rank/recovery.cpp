#include "rank/recovery.h"

#include <algorithm>
#include <cstring>

#include "base/futex.h"
#include "mpi/core/process.h"
#include "snapshot/identity.h"
#include "snapshot/proc/memory_use.h"

namespace belay::rank {
namespace {

// All that a replay needs is in its peers' logs, which their agents serve even while they compute.
constexpr std::int64_t kStallNanoseconds = 5'000'000'000;
constexpr std::size_t kLeastAutomaticLimit = 256 << 20;
// Of the memory that is free, the logs of a host's ranks take at most one part in so many.
constexpr std::size_t kFreeMemoryParts = 4;

}  // namespace

Recovery::Recovery(Daemon& daemon, channel::Endpoint& endpoint, const control::Logging& logging)
    : daemon_(daemon), endpoint_(endpoint), groups_(logging.groups), chosen_limit_(logging.log_limit) {
  endpoint.set_logging({groups_, this});
}

// A log is trimmed by checkpoints, whose cost grows with the ranks' memory. So the log may grow with it too, and each
// logged byte bears the same share of that cost.
std::size_t Recovery::log_limit(std::size_t held) {
  if (chosen_limit_ != 0) return chosen_limit_;
  const std::size_t resident = snapshot::private_memory();
  if (resident < held + kLeastAutomaticLimit) return kLeastAutomaticLimit;
  const std::span<const int> hosts = mpi::process.hosts;
  const std::size_t room = snapshot::available_memory() / std::ranges::count(hosts, hosts[mpi::process.rank]) + held;
  return std::max(std::min(resident - held, room / kFreeMemoryParts), kLeastAutomaticLimit);
}

void Recovery::attach(const control::Logging& logging, bool restored) {
  board_memory_ = Mapping(daemon_.share_memory(logging.board, 0, 0));
  slot_ = &board().slot(logging.slot);
  has_logger_ = logging.has_logger;
  chosen_limit_ = logging.log_limit;
  waiting_since_ = 0;
  stalled_ = false;

  std::vector<Event> events(logging.events.size() / sizeof(Event));
  std::ranges::copy(logging.events, reinterpret_cast<char*>(events.data()));
  endpoint_.events()->attach(*this, events, logging.misses);
  for (const Event& event : events) {  // so that no clock runs backwards when its recorded readings run out
    if (static_cast<channel::Choice>(event.kind) == channel::Choice::clock)
      snapshot::advance_clock(event.source, static_cast<std::int64_t>(event.value));
  }
  if (logging.replay) endpoint_.begin_replay();
  // A replay that ended just before this attachment has yet to be reported.
  replaying_ = logging.replay || (replaying_ && !restored);
  // The logger may be new, or may have missed the last board's last events.
  announce_events();
  if (restored && unrepeatable_) daemon_.send(control::Replay{control::Replay::kUnrepeatable, unrepeatable_});
}

void Recovery::publish_log_size() { slot_->log_bytes.store(endpoint_.log_bytes(), std::memory_order_relaxed); }

void Recovery::announce_events() {
  if (has_logger_ && board().mark_dirty()) daemon_.send(control::EventsWaiting{});
}

void Recovery::append(const Event& event) {
  constexpr std::uint64_t kCapacity = control::EventBoard::kRingEvents;
  const std::uint64_t written = slot_->written.load(std::memory_order_relaxed);
  if (written % (kCapacity / 4) == kCapacity / 4 - 1) daemon_.send(control::EventsWaiting{});
  // The daemon is the failure detector here: when it dies, the agent ends this process.
  for (const std::atomic<std::uint32_t> never = 0; written - slot_->collected.load() == kCapacity;)
    futex_wait(never, 0, 20'000);
  slot_->ring[written % kCapacity] = event;
  slot_->written.store(written + 1);
  // The daemon keeps them until this rank's next checkpoint.
  if (++events_since_request_ * sizeof(Event) > (chosen_limit_ != 0 ? chosen_limit_ : kLeastAutomaticLimit) / 2) {
    events_since_request_ = 0;
    on_log_pressure(mpi::process.rank, false);
  }
  announce_events();
}

void Recovery::count_misses(std::uint64_t total) {
  slot_->misses.store(total);
  announce_events();
}

void Recovery::note_unrepeatable(std::span<const int> peers, const char* reason) {
  if (unrepeatable_) return;
  const auto in_own_group = [&](int rank) { return groups_[rank] == groups_[mpi::process.rank]; };
  if (!peers.empty() && std::ranges::all_of(peers, in_own_group)) return;
  unrepeatable_ = reason;
  daemon_.send(control::Replay{control::Replay::kUnrepeatable, reason});
  if (endpoint_.replaying()) endpoint_.diverge(reason);
}

void Recovery::watch_replay(bool waiting) {
  if (!replaying_) return;
  replaying_ = endpoint_.replaying();
  if (!replaying_) return daemon_.send(control::Replay{control::Replay::kDone});
  const std::int64_t now = mpi::steady_nanoseconds();
  if (!waiting || waiting_since_ == 0) waiting_since_ = now;
  const bool stalled = now - waiting_since_ > kStallNanoseconds;
  if (stalled == std::exchange(stalled_, stalled)) return;
  daemon_.send(
      stalled ? control::Replay{control::Replay::kStalled, "it waits for a message that it did not wait for before"}
              : control::Replay{control::Replay::kMoving});
}

}  // namespace belay::rank
