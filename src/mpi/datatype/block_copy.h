// Copies of many short blocks of one length. The length is looked at once, outside the loop, which then moves each
// block with a fixed number of loads and stores. No byte outside a block is touched.
#pragma once

#include <cstddef>
#include <cstdint>

namespace belay::mpi {

struct BlockRow {
  std::intptr_t first;
  std::int64_t stride;
};

void copy_blocks(BlockRow to, BlockRow from, std::size_t count, std::size_t bytes);

// Between blocks in a row at `packed`, and blocks at `base + places[i]`.
void gather_blocks(std::intptr_t packed, std::intptr_t base, const std::int32_t* places, std::size_t count,
                   std::size_t bytes);
void scatter_blocks(std::intptr_t packed, std::intptr_t base, const std::int32_t* places, std::size_t count,
                    std::size_t bytes);

}  // namespace belay::mpi
