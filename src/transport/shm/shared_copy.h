// One long copy from a sender's buffer to a receiver's, shared out between the two processes in chunks.
//
// While both attend, the sender puts chunks from the front into the ring and the receiver takes them out. Those two
// copies overlap, and each is several times quicker than the kernel's one. If either side stays away, the other goes on
// alone from the back, with process_vm_readv or process_vm_writev. Each pair of ranks has one of these for each
// direction.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "arch/cpu.h"
#include "transport/transport.h"

namespace belay::transport {

class alignas(2 * arch::kCacheLine) SharedCopy {
 public:
  struct Chunk {
    std::uintptr_t from;
    std::uintptr_t to;
    std::size_t bytes;
  };

  // For the receiver.
  void open(std::uintptr_t from, std::byte* to, std::size_t bytes, std::size_t chunk_bytes);
  std::size_t copied_by_kernel() const { return copied_by_kernel_.load(std::memory_order_acquire); }
  bool failed() const { return failed_.load(std::memory_order_relaxed); }

  // For the sender, who must then put it into the ring.
  bool has_chunks() const { return has_chunks(unclaimed_.load(std::memory_order_relaxed)); }
  std::optional<Chunk> claim_first();

  // For either. Returns false when no chunk is left.
  bool copy_by_kernel(int other_pid, Transport::Way way);

 private:
  struct alignas(8) Range {
    std::uint32_t first;
    std::uint32_t end;
  };
  static bool has_chunks(Range range) { return range.first < range.end; }
  Chunk chunks(Range range) const;

  std::atomic<Range> unclaimed_;
  // Stable while any chunk is unclaimed or being copied.
  std::uintptr_t from_;
  std::uintptr_t to_;
  std::size_t bytes_;
  std::size_t chunk_bytes_;
  // The receiver polls these.
  alignas(2 * arch::kCacheLine) std::atomic<std::size_t> copied_by_kernel_;
  std::atomic<bool> failed_;
};

// A copy by this process alone. Returns whether it worked.
bool copy_with(int pid, Transport::Way way, std::uintptr_t here, std::uintptr_t there, std::size_t bytes);

// Whether this process may copy from process `pid`, and that is the one with `value` at `address`.
bool can_copy_from(int pid, std::uintptr_t address, std::uint64_t value);

}  // namespace belay::transport
