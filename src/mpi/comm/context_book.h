// The contexts that one rank has, and the last kRemembered that it had. See context.h.
#pragma once

#include <cstdint>
#include <unordered_set>
#include <vector>

namespace belay::mpi {

class ContextBook {
 public:
  static constexpr std::size_t kRemembered = 4096;

  // False for a clash.
  bool claim(std::uint64_t context) { return known_.insert(context).second; }

  void release(std::uint64_t context) {
    if (released_.size() < kRemembered) return released_.push_back(context);
    std::uint64_t& oldest = released_[forgotten_++ % kRemembered];
    known_.erase(oldest);
    oldest = context;
  }

 private:
  std::unordered_set<std::uint64_t> known_;
  std::vector<std::uint64_t> released_;  // a ring, once it is full
  std::size_t forgotten_ = 0;
};

}  // namespace belay::mpi
