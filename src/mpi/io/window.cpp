#include "mpi/io/window.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "mpi/datatype/block_copy.h"

namespace belay::mpi {
namespace {

class RowLister final : public RunVisitor {
 public:
  RowLister(std::int64_t origin, std::vector<WindowRow>& rows) : origin_(origin), rows_(rows) {}

  void visit(Run run) override { visit_row(run, 0, 1); }
  void visit_row(Run first, std::int64_t stride, std::size_t count) override {
    rows_.push_back({static_cast<std::uint32_t>(first.offset - origin_),
                     static_cast<std::uint32_t>(count > 1 ? stride : 0), static_cast<std::uint32_t>(first.bytes),
                     static_cast<std::uint32_t>(count)});
  }

 private:
  std::int64_t origin_;
  std::vector<WindowRow>& rows_;
};

// From the first byte that any share has to the last, within the window.
Run used_part(std::span<const WindowShare> shares) {
  std::size_t first = SIZE_MAX;
  std::size_t end = 0;
  for (const WindowShare& share : shares) {
    first = std::min<std::size_t>(first, share.rows.front().offset);
    end = std::max(end, share.rows.back().end());
  }
  return {static_cast<std::int64_t>(first), end - first};
}

// Calls `function(row, packed)` with where each row's bytes are.
template <class Function>
void for_each_row(std::span<const WindowShare> shares, Function function) {
  for (const WindowShare& share : shares) {
    std::byte* packed = share.packed;
    for (const WindowRow& row : share.rows) {
      function(row, packed);
      packed += std::size_t{row.bytes} * row.count;
    }
  }
}

BlockRow blocks_at(const std::byte* first, std::uint32_t stride) {
  return {reinterpret_cast<std::intptr_t>(first), stride};
}

}  // namespace

void list_rows(const Pattern& pattern, std::size_t position, std::size_t bytes, std::int64_t origin,
               std::vector<WindowRow>& rows) {
  RowLister lister(origin, rows);
  pattern.walk(position, bytes, lister);
}

// The sizes alone cannot tell, since an overlap may hide a gap. So each cell that a row touches is marked.
bool FileWindow::covered(std::span<const WindowShare> shares, Run used) {
  std::size_t total = 0;
  std::uint32_t all_bits = 0;
  for_each_row(shares, [&](const WindowRow& row, std::byte* /*packed*/) {
    total += std::size_t{row.bytes} * row.count;
    all_bits |= row.offset | row.stride | row.bytes;
  });
  if (total < used.bytes) return false;
  const int shift = std::countr_zero(all_bits);
  const std::size_t cells = used.bytes >> shift;
  std::byte* marks = marks_.reserve(2 * cells);
  std::byte* ones = marks + cells;
  std::memset(marks, 0, cells);
  std::memset(ones, 1, cells);
  for_each_row(shares, [&](const WindowRow& row, std::byte* /*packed*/) {
    const BlockRow marked = blocks_at(marks + ((row.offset - used.offset) >> shift), row.stride >> shift);
    copy_blocks(marked, blocks_at(ones, 0), row.count, row.bytes >> shift);
  });
  return std::memchr(marks, 0, cells) == nullptr;
}

void FileWindow::read(std::int64_t origin, std::span<const WindowShare> shares) {
  if (shares.empty()) return;
  const Run used = used_part(shares);
  std::byte* window = memory_.reserve_for({origin, static_cast<std::size_t>(used.end())});
  storage_.read_padded({origin + used.offset, used.bytes}, window + used.offset);
  for_each_row(shares, [&](const WindowRow& row, std::byte* packed) {
    copy_blocks(blocks_at(packed, row.bytes), blocks_at(window + row.offset, row.stride), row.count, row.bytes);
  });
}

void FileWindow::write(std::int64_t origin, std::span<const WindowShare> shares, bool may_sieve) {
  if (shares.empty()) return;
  const Run used = used_part(shares);
  const Run span{origin + used.offset, used.bytes};
  std::byte* window = memory_.reserve_for({origin, static_cast<std::size_t>(used.end())});
  const auto fill_window = [&] {
    for_each_row(shares, [&](const WindowRow& row, std::byte* packed) {
      copy_blocks(blocks_at(window + row.offset, row.stride), blocks_at(packed, row.bytes), row.count, row.bytes);
    });
  };
  if (covered(shares, used)) {
    fill_window();
    const Storage::Guard guard(storage_, span, Storage::Need::write);
    return storage_.write(span, window + used.offset);
  }
  const Storage::Guard guard(storage_, span, may_sieve ? Storage::Need::sieve : Storage::Need::write);
  if (may_sieve && guard.allows_sieving()) {
    storage_.read_padded(span, window + used.offset);
    fill_window();
    return storage_.write(span, window + used.offset);
  }
  for_each_row(shares, [&](const WindowRow& row, std::byte* packed) {
    for (std::size_t i = 0; i < row.count; ++i) {
      storage_.write({origin + row.offset + static_cast<std::int64_t>(i * row.stride), row.bytes},
                     packed + i * row.bytes);
    }
  });
}

}  // namespace belay::mpi
