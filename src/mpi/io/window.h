// An aggregator's part in one round of a collective access: a span of the file in memory, and the rows that each rank
// has in it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "mpi/io/scratch.h"
#include "mpi/io/storage.h"

namespace belay::mpi {

// Equally long runs at equal steps, from the start of a window. A regular view needs a few for any amount of data.
struct WindowRow {
  std::uint32_t offset;
  std::uint32_t stride;
  std::uint32_t bytes;
  std::uint32_t count;

  std::size_t end() const { return offset + std::size_t{stride} * (count - 1) + bytes; }
};

// Appends the rows of a range of positions, all of which lie in a window that starts at `origin`.
void list_rows(const Pattern& pattern, std::size_t position, std::size_t bytes, std::int64_t origin,
               std::vector<WindowRow>& rows);

// One rank's rows, in ascending order, and their bytes one after the other.
struct WindowShare {
  std::span<const WindowRow> rows;
  std::byte* packed;
};

class FileWindow {
 public:
  explicit FileWindow(Storage& storage) : storage_(storage) {}

  void read(std::int64_t origin, std::span<const WindowShare> shares);
  // Where shares overlap, the last wins.
  void write(std::int64_t origin, std::span<const WindowShare> shares, bool may_sieve);

 private:
  bool covered(std::span<const WindowShare> shares, Run used);

  Storage& storage_;
  Scratch memory_;
  Scratch marks_;
};

}  // namespace belay::mpi
