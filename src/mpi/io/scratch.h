#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "mpi/datatype/pattern.h"

namespace belay::mpi {

// Memory that a file access borrows. It is kept for the next access, which would otherwise fault it all in again.
class Scratch {
 public:
  Scratch();
  Scratch(const Scratch&) = delete;
  ~Scratch();

  // Not initialised, and what it held before may be gone.
  std::byte* reserve(std::size_t bytes);
  // The same, starting at the place in a page where the span starts in the page cache. On some CPUs the kernel copies
  // several times slower between addresses that differ by a few bytes within their pages.
  std::byte* reserve_for(Run span);

  // Frees all that is not borrowed.
  static void trim();

 private:
  struct Block {
    std::unique_ptr<std::byte[]> memory;
    std::size_t bytes = 0;
  };
  static std::vector<Block>& spare_blocks();

  Block block_;
};

}  // namespace belay::mpi
