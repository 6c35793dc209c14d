#include "mpi/io/scratch.h"

#include "arch/cpu.h"

namespace belay::mpi {
namespace {

constexpr std::size_t kLargestKeptScratch = 16 << 20;

}  // namespace

std::vector<Scratch::Block>& Scratch::spare_blocks() {
  static auto* const blocks = new std::vector<Block>;
  return *blocks;
}

Scratch::Scratch() {
  if (spare_blocks().empty()) return;
  block_ = std::move(spare_blocks().back());
  spare_blocks().pop_back();
}

Scratch::~Scratch() {
  if (block_.bytes <= kLargestKeptScratch) spare_blocks().push_back(std::move(block_));
}

std::byte* Scratch::reserve(std::size_t bytes) {
  if (bytes > block_.bytes) {
    block_ = {};
    block_ = {std::make_unique_for_overwrite<std::byte[]>(bytes), bytes};
  }
  return block_.memory.get();
}

std::byte* Scratch::reserve_for(Run span) {
  std::byte* start = reserve(span.bytes + arch::kPageSize);
  return start + (span.offset - reinterpret_cast<std::uintptr_t>(start)) % arch::kPageSize;
}

void Scratch::trim() { spare_blocks().clear(); }

}  // namespace belay::mpi
