// The kernel's vdso, whose functions the saved libc calls at their old addresses.
#pragma once

#include <span>
#include <vector>

#include "snapshot/proc/proc.h"

namespace belay::snapshot::restorer {

// The running kernel's code and data pages, which can be moved but not made.
class Vdso {
 public:
  explicit Vdso(std::span<const Mapping> own);

  // Moves it into the arena, out of the image's way.
  void park();
  // `saved` holds the image's vdso, or is empty. If that has the same code, this one takes its place. Otherwise each of
  // its functions becomes a jump to its namesake in this one. Returns the address of this one's code.
  std::uintptr_t install(Range saved);

 private:
  void move_to(std::uintptr_t address);
  std::size_t span() const { return parts_.back().end - parts_.front().begin; }

  std::vector<Range> parts_;
  Range code_;
};

}  // namespace belay::snapshot::restorer
