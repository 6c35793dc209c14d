// How many seeds a simulator tries. BELAY_SEED_PERCENT scales them all: down under a sanitizer, up for a longer search.
#pragma once

#include <algorithm>
#include <cstdlib>

namespace belay {

inline int seeds(int usual) {
  const char* percent = std::getenv("BELAY_SEED_PERCENT");
  return percent ? std::max(static_cast<int>(usual * std::atol(percent) / 100), 1) : usual;
}

}  // namespace belay
