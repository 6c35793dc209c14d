// The way to one rank of this host: a ring, and that rank's bell.
#pragma once

#include "transport/doorbell.h"
#include "transport/shm/ring.h"

namespace belay::transport {

// reserve() and commit() are those of Transport.
struct Lane {
  [[gnu::always_inline]] std::byte* reserve(std::size_t bytes) { return ring.reserve(bytes); }
  [[gnu::always_inline]] void commit(std::size_t bytes, std::uint32_t mark = 0) {
    ring.commit(bytes, mark);
    doorbell->ring();
  }

  RingWriter ring;
  Doorbell* doorbell = nullptr;
};

}  // namespace belay::transport
