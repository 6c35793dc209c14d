// Gives memory its pages before they are used, in whichever size comes faster.
//
// On real hardware that is huge pages, by five times. But a virtual machine may have handed its large free blocks back
// to its host, and then small ones win by three. So both are timed as they go. System calls only.
#pragma once

#include <cstddef>
#include <cstdint>

namespace belay {

class Prefaulter {
 public:
  // `begin` is on a page boundary, in private anonymous memory. The range is left marked for huge pages. What cannot be
  // filled now is left to page faults.
  void fill(std::uintptr_t begin, std::size_t bytes);

 private:
  // Of filling one huge page's worth; zero until tried.
  std::uint64_t huge_ticks_ = 0;
  std::uint64_t small_ticks_ = 0;
};

}  // namespace belay
