// How many frames a backend has taken for each peer and has delivered from it. `belay why` reads them from outside the
// process, to tell a frame that the network holds back from one that was never sent.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace belay::transport {

struct FrameCount {
  std::uint32_t sent = 0;
  std::uint32_t received = 0;
};

// Those of the newest backend.
struct PublishedFrameCounts {
  const FrameCount* by_rank = nullptr;
  std::size_t ranks = 0;
};
inline constinit PublishedFrameCounts frame_counts;

class FrameCounts {
 public:
  explicit FrameCounts(int ranks) : by_rank_(ranks) { frame_counts = {by_rank_.data(), by_rank_.size()}; }
  FrameCounts(const FrameCounts&) = delete;
  ~FrameCounts() {
    if (frame_counts.by_rank == by_rank_.data()) frame_counts = {};
  }

  FrameCount& operator[](int rank) { return by_rank_[rank]; }

 private:
  std::vector<FrameCount> by_rank_;
};

}  // namespace belay::transport
