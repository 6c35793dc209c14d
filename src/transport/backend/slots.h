// The buffers that messages of frames leave from and land in. They are the guest's memory, and so in no image.
#pragma once

#include "arch/cpu.h"
#include "guest/guest.h"

namespace belay::transport {

class SlotMemory {
 public:
  // How much of a slot may lie in front of a message.
  static constexpr std::size_t kLeadBytes = arch::kCacheLine;

  explicit SlotMemory(std::size_t message_bytes) : message_bytes_(message_bytes) {}

  std::size_t message_bytes() const { return message_bytes_; }
  // An odd number of cache lines, so that the slots' first lines do not evict each other.
  std::size_t stride() const {
    return (kLeadBytes + message_bytes_ + arch::kCacheLine - 1) / arch::kCacheLine * arch::kCacheLine |
           arch::kCacheLine;
  }
  // Null if memory has run out.
  std::byte* allocate(std::size_t slots) const { return guest::Guest::allocate(slots * stride()); }

 private:
  std::size_t message_bytes_;
};

}  // namespace belay::transport
