// Carries a rank's frames to itself. It is plain memory, so it is part of an image and never dropped.
#pragma once

#include <vector>

#include "transport/transport.h"

namespace belay::transport {

class Loopback final : public Transport {
 public:
  explicit Loopback(int rank) : rank_(rank) {}

  bool empty() const { return written_.empty(); }

  Limits limits() const override;
  std::byte* reserve(int peer, std::size_t bytes) override;
  void commit(int /*peer*/, std::size_t /*bytes*/) override {}
  bool poll(Inlet& inlet) override;

  // It makes no offers, so every payload comes in frames.
  std::optional<Ticket> offer(int /*peer*/, const std::byte* /*payload*/, std::size_t /*bytes*/) override { return {}; }
  void fetch(int /*peer*/, Ticket /*ticket*/, std::byte* /*into*/, std::size_t /*bytes*/, void* /*cookie*/) override {}
  void retire(int /*peer*/, Ticket /*ticket*/) override {}

 private:
  int rank_;
  std::vector<std::uint64_t> written_;  // each frame is its length, then its bytes
  std::vector<std::uint64_t> reading_;
};

}  // namespace belay::transport
