// One copy from a sender's buffer to a receiver's, shared out between the two processes.
//
// The receiver describes the copy and takes chunks from its front, with process_vm_readv. A sender that is polling
// anyway takes chunks from its back, with process_vm_writev. So an idle sender halves the time, and a busy one delays
// nothing. Each pair of ranks has one of these for each direction.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "arch/cpu.h"

namespace belay::transport {

class alignas(2 * arch::kCacheLine) SharedCopy {
 public:
  // For the receiver.
  void open(std::uintptr_t from, std::byte* to, std::size_t bytes);
  bool read_chunk(int sender_pid);  // returns false when none is left
  bool finished() const { return copied_.load(std::memory_order_acquire) == chunks_; }
  bool failed() const { return failed_.load(std::memory_order_relaxed); }

  // For the sender.
  bool write_chunk(int receiver_pid);

 private:
  struct alignas(8) Range {
    std::uint32_t first;
    std::uint32_t end;
  };
  static bool has_chunks(Range range) { return range.first < range.end; }
  bool copy_chunk(int pid, bool reading);

  std::atomic<Range> unclaimed_;
  std::atomic<std::uint32_t> copied_;
  std::atomic<bool> failed_;
  // Stable while any chunk is unclaimed or being copied.
  std::uint32_t chunks_;
  std::uintptr_t from_;
  std::uintptr_t to_;
  std::size_t bytes_;
  std::size_t chunk_bytes_;
};

// A copy by this process alone. Returns whether it worked.
bool copy_with(int pid, bool reading, std::byte* here, std::uintptr_t there, std::size_t bytes);

// Whether this process may copy from process `pid`, and that is the one with `value` at `address`.
bool can_copy_from(int pid, std::uintptr_t address, std::uint64_t value);

}  // namespace belay::transport
