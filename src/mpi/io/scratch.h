#pragma once

#include <cstddef>
#include <memory>
#include <vector>

namespace belay::mpi {

// Memory that a file access borrows. It is kept for the next access, which would otherwise fault it all in again.
class Scratch {
 public:
  Scratch();
  Scratch(const Scratch&) = delete;
  ~Scratch();

  // Not initialised, and what it held before may be gone.
  std::byte* reserve(std::size_t bytes);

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
