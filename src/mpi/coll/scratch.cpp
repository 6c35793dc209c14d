#include "mpi/coll/scratch.h"

#include <algorithm>

namespace belay::mpi::coll {

Scratch::Block Scratch::allocate(std::size_t bytes) {
  return Block(static_cast<std::byte*>(::operator new (bytes, std::align_val_t{kAlignment})));
}

std::byte* Scratch::take_elsewhere(std::size_t bytes, std::size_t start) {
  if (start != 0) return overflow_.emplace_back(allocate(bytes)).get();
  const std::size_t capacity = std::max(used_, last_used_);
  block_ = allocate(capacity);
  capacity_ = capacity;
  last_used_ = 0;
  return block_.get();
}

void Scratch::start_over(std::size_t limit) {
  last_used_ = used_ <= limit ? used_ : 0;
  overflow_.clear();
  block_.reset();
  capacity_ = 0;
}

}  // namespace belay::mpi::coll
