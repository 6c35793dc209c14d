// Where the ranks of a host leave their events for their daemon: shared memory, so an event outlives its rank as soon
// as it is written. The daemon makes a new board for each attachment, after collecting the old one.
//
// A message may leave the host only when all the host's events are with the logger on another. The daemon collects in
// numbered rounds; a rank notes the round that will cover the events so far, and waits until that one is stable.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "arch/cpu.h"
#include "base/event.h"

namespace belay::control {

// Lives at the start of zeroed memory of bytes_for() bytes.
class EventBoard {
 public:
  static constexpr std::uint64_t kRingEvents = 8192;

  struct Slot {
    alignas(arch::kCacheLine) std::atomic<std::uint64_t> written;  // counts from 0 on each board
    std::atomic<std::uint64_t> misses;
    std::atomic<std::uint64_t> log_bytes;  // of the rank's sender log, for `belay status`
    alignas(arch::kCacheLine) std::atomic<std::uint64_t> collected;
    Event ring[kRingEvents];
  };

  static std::size_t bytes_for(std::size_t ranks) { return sizeof(EventBoard) + ranks * sizeof(Slot); }
  Slot& slot(std::size_t index) { return reinterpret_cast<Slot*>(this + 1)[index]; }

  // For a rank, after a sequentially consistent store to its slot. Returns whether the board was clean.
  bool mark_dirty() { return (state_.load() & kDirty) == 0 && (state_.fetch_or(kDirty) & kDirty) == 0; }
  // The round that covers all events so far.
  std::uint64_t stamp() const { return (state_.load() + kDirty) / kRound; }
  bool stable(std::uint64_t stamp) const { return stable_.load(std::memory_order_acquire) >= stamp; }

  // For the daemon: begin_round(), collect() each slot, and set_stable() once the logger has it all.
  bool dirty() const { return (state_.load() & kDirty) != 0; }
  std::uint64_t begin_round() {
    const std::uint64_t round = state_.load() / kRound + 1;
    state_.store(round * kRound);
    return round;
  }
  // Appends the slot's new events, and returns its count of misses (0 until the rank has counted one on this board).
  std::uint64_t collect(std::size_t index, std::vector<Event>& events) {
    Slot& from = slot(index);
    const std::uint64_t misses = from.misses.load();  // first, so that no event before these misses is left behind
    const std::uint64_t written = from.written.load();
    for (std::uint64_t at = from.collected.load(); at < written; ++at) events.push_back(from.ring[at % kRingEvents]);
    from.collected.store(written);
    return misses;
  }
  void set_stable(std::uint64_t round) { stable_.store(round, std::memory_order_release); }

 private:
  static constexpr std::uint64_t kDirty = 1;
  static constexpr std::uint64_t kRound = 2;

  alignas(arch::kCacheLine) std::atomic<std::uint64_t> state_;
  alignas(arch::kCacheLine) std::atomic<std::uint64_t> stable_;
};

}  // namespace belay::control
