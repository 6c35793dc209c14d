#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "mpi/coll/algorithm/schedule.h"

namespace belay::mpi::coll {

// Memory that is handed out in pieces and taken back all at once. It grows to what one use needs, so that the next
// neither allocates nor takes page faults.
class Scratch {
 public:
  std::byte* take(std::size_t bytes) {
    const std::size_t start = used_;
    used_ += (bytes + kAlignment - 1) & ~(kAlignment - 1);
    if (used_ > capacity_) [[unlikely]]
      return take_elsewhere(bytes, start);
    return block_.get() + start;
  }

  // Takes everything back, and keeps at most `limit` bytes for the next use.
  void reset(std::size_t limit) {
    if (used_ > capacity_ || capacity_ > limit) [[unlikely]]
      start_over(limit);
    used_ = 0;
  }

  bool unused() const { return used_ == 0; }

 private:
  static constexpr std::size_t kAlignment = algorithm::Schedule::kScratchAlignment;
  struct Free {
    void operator()(std::byte* block) const { ::operator delete (block, std::align_val_t{kAlignment}); }
  };
  using Block = std::unique_ptr<std::byte, Free>;

  static Block allocate(std::size_t bytes);
  std::byte* take_elsewhere(std::size_t bytes, std::size_t start);
  void start_over(std::size_t limit);

  Block block_;
  std::size_t capacity_ = 0;
  std::size_t used_ = 0;
  std::size_t last_used_ = 0;  // by the use that outgrew the block
  std::vector<Block> overflow_;
};

}  // namespace belay::mpi::coll
