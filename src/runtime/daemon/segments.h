// Hands the ranks of a host the memory that they share. It has no name, so nothing is left of it when they are gone.
#pragma once

#include <map>
#include <string>

#include "base/fd.h"
#include "control/rank_messages.h"

namespace belay::runtime {

// Both throw a Failure.
Fd make_segment(std::uint64_t bytes);
Fd copy_of(const Fd& segment);

class Segments {
 public:
  // Throws a Failure.
  Fd share(const control::ShareMemory& request);
  void clear() { segments_.clear(); }

 private:
  struct Segment {
    Fd memory;
    int takers_left;
  };
  std::map<std::string, Segment> segments_;
};

}  // namespace belay::runtime
