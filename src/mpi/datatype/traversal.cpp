// One descent through a pattern serves packing, unpacking and walking. It hands an action the largest regular pieces
// that it can: single runs, rows of runs, and tables of cells. Nothing here allocates or makes a system call.
#include <algorithm>
#include <cstring>

#include "mpi/datatype/block_copy.h"
#include "mpi/datatype/pattern.h"
#include "mpi/datatype/shape.h"

namespace belay::mpi {
namespace {

// Items are copied column by column in tiles that stay in the first-level cache.
constexpr std::size_t kTileItems = 64;
constexpr std::size_t kFewestItemsForColumns = 8;

enum class Toward : bool { packed, memory };

template <Toward kToward>
class Copier {
 public:
  static constexpr bool kTakesColumns = true;

  explicit Copier(const std::byte* packed) : packed_(reinterpret_cast<std::intptr_t>(packed)) {}

  void run(std::intptr_t address, std::size_t bytes) {
    auto* memory = reinterpret_cast<void*>(address);
    auto* packed = reinterpret_cast<void*>(packed_);
    std::memcpy(kToward == Toward::packed ? packed : memory, kToward == Toward::packed ? memory : packed, bytes);
    packed_ += bytes;
  }
  void row(BlockRow memory, std::size_t count, std::size_t bytes) {
    between({packed_, static_cast<std::int64_t>(bytes)}, memory, count, bytes);
    packed_ += count * bytes;
  }
  void cells(std::intptr_t base, const std::int32_t* places, std::size_t count, std::size_t bytes) {
    (kToward == Toward::packed ? gather_blocks : scatter_blocks)(packed_, base, places, count, bytes);
    packed_ += count * bytes;
  }
  void columns(const Pattern& pattern, std::intptr_t address, std::size_t count) {
    while (count != 0) {
      const std::size_t items = std::min(count, kTileItems);
      BlockRow packed{packed_, static_cast<std::int64_t>(pattern.item_bytes)};
      for (const Run& column : pattern.shape->columns) {
        between(packed, {address + column.offset, pattern.stride}, items, column.bytes);
        packed.first += column.bytes;
      }
      packed_ += items * pattern.item_bytes;
      address += static_cast<std::int64_t>(items) * pattern.stride;
      count -= items;
    }
  }

 private:
  static void between(BlockRow packed, BlockRow memory, std::size_t count, std::size_t bytes) {
    if (kToward == Toward::packed) return copy_blocks(packed, memory, count, bytes);
    copy_blocks(memory, packed, count, bytes);
  }

  std::intptr_t packed_;
};

class Reporter {
 public:
  static constexpr bool kTakesColumns = false;

  explicit Reporter(RunVisitor& visitor) : visitor_(visitor) {}

  void run(std::intptr_t address, std::size_t bytes) { visitor_.visit({address, bytes}); }
  void row(BlockRow memory, std::size_t count, std::size_t bytes) {
    visitor_.visit_row({memory.first, bytes}, memory.stride, count);
  }
  void cells(std::intptr_t base, const std::int32_t* places, std::size_t count, std::size_t bytes) {
    for (std::size_t i = 0; i < count; ++i) run(base + places[i], bytes);
  }

 private:
  RunVisitor& visitor_;
};

// Splits a range of positions into the end of one item, whole items, and the start of another.
template <class Partial, class Whole>
[[gnu::always_inline]] inline void by_items(std::size_t item_bytes, std::size_t position, std::size_t length,
                                            Partial partial, Whole whole) {
  std::size_t index = 0;
  if (position != 0) {
    index = position / item_bytes;
    if (const std::size_t inside = position % item_bytes) {
      const std::size_t bytes = std::min(length, item_bytes - inside);
      partial(index++, inside, bytes);
      length -= bytes;
    }
  }
  const std::size_t count = length == item_bytes ? 1 : length / item_bytes;
  if (count != 0) whole(index, count);
  if (const std::size_t rest = length - count * item_bytes) partial(index + count, 0, rest);
}

template <class Action>
class Traversal {
 public:
  explicit Traversal(Action action) : action_(action) {}

  void range(const Pattern& pattern, std::intptr_t base, std::size_t position, std::size_t length) {
    if (length == 0) return;
    base += pattern.offset;
    if (pattern.is_run()) return action_.run(base + position, length);
    const auto address = [&](std::size_t index) { return base + static_cast<std::int64_t>(index) * pattern.stride; };
    by_items(
        pattern.item_bytes, position, length,
        [&](std::size_t index, std::size_t inside, std::size_t bytes) {
          if (pattern.shape) return within(*pattern.shape, address(index), inside, bytes);
          action_.run(address(index) + inside, bytes);
        },
        [&](std::size_t index, std::size_t count) { items(pattern, address(index), count); });
  }

 private:
  void items(const Pattern& pattern, std::intptr_t address, std::size_t count) {
    if (!pattern.shape) return action_.row({address, pattern.stride}, count, pattern.item_bytes);
    if constexpr (Action::kTakesColumns) {
      if (count >= kFewestItemsForColumns && !pattern.shape->columns.empty()) {
        return action_.columns(pattern, address, count);
      }
    }
    for (; count != 0; --count, address += pattern.stride) within(*pattern.shape, address, 0, pattern.item_bytes);
  }

  void within(const Shape& shape, std::intptr_t base, std::size_t position, std::size_t length) {
    if (shape.cell_bytes != 0) return within_cells(shape, base, position, length);
    const std::size_t* starts = shape.starts.data();
    std::size_t index = 0;
    if (position != 0) index = std::upper_bound(starts, starts + shape.starts.size(), position) - starts - 1;
    const bool has_parts = !shape.parts.empty();
    for (const std::size_t end = position + length; position < end; position = starts[++index]) {
      const std::size_t inside = position - starts[index];
      const std::size_t bytes = std::min(end, starts[index + 1]) - position;
      if (has_parts) {
        range(shape.parts[index], base, inside, bytes);
      } else {
        action_.run(base + shape.runs[index] + inside, bytes);
      }
    }
  }

  void within_cells(const Shape& shape, std::intptr_t base, std::size_t position, std::size_t length) {
    by_items(
        shape.cell_bytes, position, length,
        [&](std::size_t index, std::size_t inside, std::size_t bytes) {
          action_.run(base + shape.places[index] + inside, bytes);
        },
        [&](std::size_t index, std::size_t count) {
          action_.cells(base, &shape.places[index], count, shape.cell_bytes);
        });
  }

  Action action_;
};

}  // namespace

void Pattern::pack(std::intptr_t base, std::size_t position, std::byte* out, std::size_t length) const {
  Traversal(Copier<Toward::packed>(out)).range(*this, base, position, length);
}

void Pattern::unpack(std::intptr_t base, std::size_t position, const std::byte* in, std::size_t length) const {
  Traversal(Copier<Toward::memory>(in)).range(*this, base, position, length);
}

void Pattern::walk(std::size_t position, std::size_t length, RunVisitor& visitor) const {
  Traversal(Reporter(visitor)).range(*this, 0, position, length);
}

std::int64_t Pattern::offset_of(std::size_t position) const {
  std::int64_t found = 0;
  for_each_run(*this, position, 1, [&](Run run) { found = run.offset; });
  return found;
}

}  // namespace belay::mpi
