// The contexts that one rank has, the last kRemembered that it had, and how often it has made each sort of communicator
// that its parent does not count. See context.h.
#pragma once

#include <cstdint>
#include <unordered_map>
#include <unordered_set>
#include <vector>

namespace belay::mpi {

class ContextBook {
 public:
  static constexpr std::size_t kRemembered = 4096;

  // False for a clash.
  bool claim(std::uint64_t context) { return known_.insert(context).second; }

  // 1 for the first call with these arguments, then 2, and so on until `parent` is released.
  std::uint64_t count_use(std::uint64_t parent, std::uint64_t identity) { return ++uses_[parent][identity]; }

  void release(std::uint64_t context) {
    uses_.erase(context);
    if (released_.size() < kRemembered) return released_.push_back(context);
    std::uint64_t& oldest = released_[forgotten_++ % kRemembered];
    known_.erase(oldest);
    oldest = context;
  }

 private:
  std::unordered_set<std::uint64_t> known_;
  std::vector<std::uint64_t> released_;  // a ring, once it is full
  std::size_t forgotten_ = 0;
  std::unordered_map<std::uint64_t, std::unordered_map<std::uint64_t, std::uint64_t>> uses_;
};

}  // namespace belay::mpi
