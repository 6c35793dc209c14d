// The lock of a window's target: shared or exclusive, and granted in the order of the requests, so that a rank that
// locks in a loop starves nobody. It works in zeroed shared memory. This is Mellor-Crummey and Scott's task-fair lock:
// two counters of what was requested and what was released, each with writers in its low half and readers above.
#pragma once

#include <atomic>
#include <cstdint>

namespace belay::mpi::rma {

enum class LockType : std::uint8_t { none, shared, exclusive };

class FairLock {
 public:
  using Ticket = std::uint64_t;

  Ticket request(LockType type) { return requested_.fetch_add(weight(type), std::memory_order_relaxed); }

  bool granted(Ticket ticket, LockType type) const {
    const std::uint64_t released = released_.load(std::memory_order_acquire);
    if (type == LockType::exclusive) return released == ticket;
    return static_cast<std::uint32_t>(released) == static_cast<std::uint32_t>(ticket);
  }

  void release(LockType type) { released_.fetch_add(weight(type)); }

 private:
  static std::uint64_t weight(LockType type) { return type == LockType::exclusive ? 1 : std::uint64_t{1} << 32; }

  std::atomic<std::uint64_t> requested_ = 0;
  std::atomic<std::uint64_t> released_ = 0;
};

}  // namespace belay::mpi::rma
