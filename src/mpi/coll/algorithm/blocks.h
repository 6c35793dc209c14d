// What the algorithms know of the caller's data: arrays of elements, and their division among ranks.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "mpi/coll/algorithm/schedule.h"

namespace belay::mpi::algorithm {

// In integers, since the address may be MPI_BOTTOM.
inline std::byte* displaced(const void* address, std::ptrdiff_t bytes) {
  return reinterpret_cast<std::byte*>(reinterpret_cast<std::uintptr_t>(address) + bytes);
}

// A datatype. The default is a byte.
struct Element {
  std::size_t size = 1;
  std::ptrdiff_t extent = 1;
  std::ptrdiff_t shift = 0;  // from an array's address to the base of its Buffer
  const channel::Layout* layout = nullptr;

  std::byte* at(const void* array, std::ptrdiff_t index) const { return displaced(array, index * extent); }
  Buffer buffer(const void* array, std::size_t count) const { return {displaced(array, shift), count * size, layout}; }
};

// A datatype under an operation.
struct Reduction : Element {
  std::ptrdiff_t true_lower_bound = 0;
  std::ptrdiff_t true_extent = 1;
  bool commutative = true;
  bool streams = false;  // a message can be combined piece by piece as it arrives
};

// A division of an array into one run of elements for each rank.
class Partition {
 public:
  Partition() = default;
  static Partition equal(std::size_t each) { return {each, 0, nullptr}; }
  static Partition balanced(std::size_t total, int parts) { return {total / parts, total % parts, nullptr}; }
  // `starts` has one entry more than there are parts.
  static Partition at(const std::size_t* starts) { return {0, 0, starts}; }

  std::size_t start(int part) const {
    if (equal_) [[likely]]
      return part * each_;
    return starts_ ? starts_[part] : part * each_ + std::min<std::size_t>(part, longer_);
  }
  std::size_t count(int part, int parts = 1) const {
    return equal_ ? parts * each_ : start(part + parts) - start(part);
  }

 private:
  Partition(std::size_t each, std::size_t longer, const std::size_t* starts)
      : each_(each), longer_(longer), starts_(starts), equal_(longer == 0 && !starts) {}

  std::size_t each_ = 0;
  std::size_t longer_ = 0;  // so many parts have one element more
  const std::size_t* starts_ = nullptr;
  bool equal_ = true;
};

// One buffer for each rank: parts of one array, or anywhere.
class Blocks {
 public:
  Blocks() = default;
  Blocks(const void* array, const Element& element, const Partition& partition)
      : array_(array), element_(element), partition_(partition) {}
  explicit Blocks(const Buffer* list) : list_(list) {}

  Buffer operator[](int block) const { return list_ ? list_[block] : run(block, 1); }

  bool in_one_array() const { return list_ == nullptr; }
  // For blocks in one array: several in a row, as one buffer.
  Buffer run(int first, int blocks) const {
    const auto start = static_cast<std::ptrdiff_t>(partition_.start(first));
    return element_.buffer(element_.at(array_, start), partition_.count(first, blocks));
  }

  std::size_t total_bytes(int blocks) const {
    if (in_one_array()) return run(0, blocks).bytes;
    std::size_t total = 0;
    for (int block = 0; block < blocks; ++block) total += list_[block].bytes;
    return total;
  }

 private:
  const void* array_ = nullptr;
  Element element_;
  Partition partition_;
  const Buffer* list_ = nullptr;
};

// Scratch blocks in one array, as long as the given ones.
inline Blocks packed_like(Schedule& schedule, const Blocks& blocks, int count) {
  auto* starts = schedule.scratch_array<std::size_t>(count + 1);
  starts[0] = 0;
  for (int block = 0; block < count; ++block) starts[block + 1] = starts[block] + blocks[block].bytes;
  return {schedule.scratch(starts[count]), Element{}, Partition::at(starts)};
}

}  // namespace belay::mpi::algorithm
