// The blocks that the sender logs of one rank are made of.
//
// A page fault costs several times as much as copying the page, so large blocks get their pages all at once and
// are used again and again. Those in use and those kept spare together stay within the log's limit.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "base/prefault.h"

namespace belay::channel {

using Extent = std::span<std::byte>;

class LogMemory {
 public:
  static constexpr std::size_t kLargeBlock = 2 << 20;

  LogMemory() = default;
  LogMemory(const LogMemory&) = delete;
  ~LogMemory();

  void set_limit(std::size_t bytes);
  std::size_t limit() const { return limit_; }

  // At least `least` bytes, for a log that has had `peak` bytes at once.
  Extent take(std::size_t least, std::size_t peak);
  void give_back(Extent block);

  std::size_t bytes() const { return used_bytes_; }
  std::size_t spare_bytes() const { return spare_bytes_; }
  const std::vector<Extent>& spare() const { return spare_; }

 private:
  void shed_spare();

  std::size_t limit_ = 0;
  std::size_t used_bytes_ = 0;
  std::size_t spare_bytes_ = 0;
  std::vector<Extent> spare_;
  Prefaulter prefaulter_;
};

}  // namespace belay::channel
