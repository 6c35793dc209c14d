// Building patterns, and sending them to another rank.
#include "mpi/datatype/pattern.h"

#include <algorithm>
#include <cstring>
#include <map>
#include <numeric>
#include <utility>

#include "base/error.h"
#include "mpi/datatype/shape.h"

namespace belay::mpi {
namespace {

// A part with no more runs than this is dissolved into the list that it joins.
constexpr std::size_t kFewRuns = 16;
// Beyond this many cells in an average run, one copy for each run is quicker.
constexpr std::size_t kMostCellsInRun = 6;
constexpr std::size_t kLargestSplitCell = 64;

bool has_few_runs(const Pattern& pattern) {
  if (pattern.count > kFewRuns) return false;
  if (!pattern.shape) return true;
  return !pattern.shape->columns.empty() && pattern.count * pattern.shape->columns.size() <= kFewRuns;
}

void append_runs(const Pattern& pattern, std::vector<Run>& runs) {
  for_each_run(pattern, 0, pattern.bytes(), [&](Run run) { runs.push_back(run); });
}

std::vector<Run> without_seams(const std::vector<Run>& runs) {
  std::vector<Run> joined;
  joined.reserve(runs.size());
  for (const Run& run : runs) {
    if (run.bytes == 0) continue;
    if (!joined.empty() && joined.back().end() == run.offset) {
      joined.back().bytes += run.bytes;
    } else {
      joined.push_back(run);
    }
  }
  return joined;
}

bool evenly_spaced(const std::vector<Run>& runs) {
  const std::int64_t step = runs[1].offset - runs[0].offset;
  for (std::size_t i = 1; i < runs.size(); ++i) {
    if (runs[i].bytes != runs[0].bytes || runs[i].offset - runs[i - 1].offset != step) return false;
  }
  return true;
}

// 0 if cells would not pay, or their places would not fit.
std::size_t cell_size_for(const std::vector<Run>& runs, std::size_t total) {
  std::size_t cell = 0;
  for (const Run& run : runs) {
    if (run.offset - runs[0].offset < INT32_MIN || run.end() - runs[0].offset > INT32_MAX) return 0;
    if (cell == 0 || run.bytes % cell != 0) cell = std::gcd(cell, run.bytes);
  }
  const std::size_t cells = total / cell;
  if (cells == runs.size()) return cell;
  return cell <= kLargestSplitCell && cells <= kMostCellsInRun * runs.size() ? cell : 0;
}

Pattern single_item(std::shared_ptr<const Shape> shape, std::int64_t offset, std::size_t bytes) {
  return {.offset = offset, .item_bytes = bytes, .count = 1, .shape = std::move(shape)};
}

Pattern listed(std::vector<Pattern> parts) {
  auto shape = std::make_shared<Shape>();
  std::size_t total = 0;
  shape->starts.reserve(parts.size() + 1);
  for (const Pattern& part : parts) shape->starts.push_back(std::exchange(total, total + part.bytes()));
  shape->starts.push_back(total);
  if (parts.size() == 1 && has_few_runs(parts[0])) append_runs(parts[0], shape->columns);
  shape->parts = std::move(parts);
  return single_item(std::move(shape), 0, total);
}

// Shapes go by number once they have been written, so one that is shared stays so.
class PatternWriter {
 public:
  explicit PatternWriter(std::vector<std::byte>& out) : out_(out) {}

  void write(const Pattern& pattern) {
    std::size_t number = 0;
    bool is_new = false;
    if (pattern.shape) {
      const auto [entry, inserted] = numbers_.try_emplace(pattern.shape.get(), numbers_.size() + 1);
      number = entry->second;
      is_new = inserted;
    }
    put(pattern.offset), put(pattern.stride), put(pattern.item_bytes), put(pattern.count), put(number);
    if (!is_new) return;
    const Shape& shape = *pattern.shape;
    put(shape.cell_bytes), put(shape.places), put(shape.runs), put(shape.starts), put(shape.columns);
    put(shape.parts.size());
    for (const Pattern& part : shape.parts) write(part);
  }

 private:
  void put_bytes(std::span<const std::byte> bytes) { out_.insert(out_.end(), bytes.begin(), bytes.end()); }
  void put(std::uint64_t value) { put_bytes(std::as_bytes(std::span(&value, 1))); }
  template <class T>
  void put(const std::vector<T>& values) {
    put(values.size());
    put_bytes(std::as_bytes(std::span(values)));
  }

  std::vector<std::byte>& out_;
  std::map<const Shape*, std::size_t> numbers_;
};

class PatternReader {
 public:
  explicit PatternReader(std::span<const std::byte>& in) : in_(in) {}

  Pattern read() {
    Pattern pattern;
    std::size_t number = 0;
    get(pattern.offset), get(pattern.stride), get(pattern.item_bytes), get(pattern.count), get(number);
    if (number > shapes_.size()) {
      Shape& shape = *shapes_.emplace_back(std::make_shared<Shape>());
      std::size_t parts = 0;
      get(shape.cell_bytes), get(shape.places), get(shape.runs), get(shape.starts), get(shape.columns), get(parts);
      while (parts-- > 0) shape.parts.push_back(read());
    }
    if (number != 0) pattern.shape = shapes_[number - 1];
    return pattern;
  }

 private:
  void get_bytes(void* to, std::size_t bytes) {
    BELAY_ASSERT(bytes <= in_.size());
    if (bytes != 0) std::memcpy(to, in_.data(), bytes);
    in_ = in_.subspan(bytes);
  }
  template <class T>
  void get(T& value) {
    get_bytes(&value, sizeof value);
  }
  template <class T>
  void get(std::vector<T>& values) {
    std::size_t count = 0;
    get(count);
    values.resize(count);
    get_bytes(values.data(), count * sizeof(T));
  }

  std::span<const std::byte>& in_;
  std::vector<std::shared_ptr<Shape>> shapes_;
};

}  // namespace

Pattern Pattern::of(Run run) {
  if (run.bytes == 0) return {};
  return {.offset = run.offset, .stride = static_cast<std::int64_t>(run.bytes), .item_bytes = run.bytes, .count = 1};
}

Pattern Pattern::join(const std::vector<Run>& pieces) {
  const std::vector<Run> runs = without_seams(pieces);
  if (runs.empty()) return {};
  if (runs.size() == 1) return of(runs[0]);
  if (evenly_spaced(runs)) return of(runs[0]).repeated(runs.size(), runs[1].offset - runs[0].offset);

  std::size_t total = 0;
  for (const Run& run : runs) total += run.bytes;
  const std::int64_t origin = runs[0].offset;
  auto shape = std::make_shared<Shape>();
  shape->cell_bytes = cell_size_for(runs, total);
  if (shape->cell_bytes != 0) shape->places.reserve(total / shape->cell_bytes);
  std::size_t position = 0;
  for (const Run& run : runs) {
    const std::int64_t offset = run.offset - origin;
    if (runs.size() <= kFewRuns) shape->columns.push_back({offset, run.bytes});
    if (shape->cell_bytes == 0) {
      shape->runs.push_back(offset);
      shape->starts.push_back(std::exchange(position, position + run.bytes));
      continue;
    }
    for (std::size_t done = 0; done < run.bytes; done += shape->cell_bytes) {
      shape->places.push_back(static_cast<std::int32_t>(offset + done));
    }
  }
  if (shape->cell_bytes == 0) shape->starts.push_back(total);
  return single_item(std::move(shape), origin, total);
}

Pattern Pattern::join(const std::vector<Pattern>& parts) {
  std::vector<Pattern> kept;
  std::vector<Run> loose;
  const auto keep_loose = [&] {
    if (!loose.empty()) kept.push_back(join(loose));
    loose.clear();
  };
  for (const Pattern& part : parts) {
    if (has_few_runs(part)) {
      append_runs(part, loose);
    } else {
      keep_loose();
      kept.push_back(part);
    }
  }
  keep_loose();
  if (kept.empty()) return {};
  return kept.size() == 1 ? kept[0] : listed(std::move(kept));
}

Pattern Pattern::moved(std::int64_t distance) const {
  Pattern result = *this;
  if (count != 0) result.offset += distance;
  return result;
}

Pattern Pattern::repeated(std::size_t times, std::int64_t step) const {
  if (times == 0 || count == 0) return {};
  if (times == 1) return *this;
  if (is_run() && step == stride) return of({offset, item_bytes * times});
  if (count == 1) return {offset, step, item_bytes, times, shape};
  std::int64_t length = 0;
  if (!__builtin_mul_overflow(stride, count, &length) && length == step) {
    return {offset, stride, item_bytes, count * times, shape};
  }
  return listed({*this}).repeated(times, step);
}

void Pattern::serialise(std::vector<std::byte>& out) const { PatternWriter(out).write(*this); }

Pattern Pattern::deserialise(std::span<const std::byte>& in) { return PatternReader(in).read(); }

}  // namespace belay::mpi
