// Where a datatype's bytes lie, with the types of its elements forgotten.
//
// A Pattern is a row of equally spaced items. An item is a run of plain bytes or a Shape, which lists irregularly
// placed pieces. Patterns are simplified as they are built, so a type that is contiguous or strided in effect gets
// that form however the program spelled it. They take memory for the arguments of a constructor, never for a count.
//
// Positions count bytes of the packed form. Any range of them can be reached directly, by a division or a binary search
// on each level, so nothing keeps a cursor. Shapes never change once built and are shared between patterns.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

namespace belay::mpi {

struct Shape;

struct Run {
  std::int64_t offset = 0;
  std::size_t bytes = 0;

  std::int64_t end() const { return offset + static_cast<std::int64_t>(bytes); }
};

class RunVisitor {
 public:
  virtual void visit(Run run) = 0;
  // Equally long runs at equal steps.
  virtual void visit_row(Run first, std::int64_t stride, std::size_t count) {
    for (; count != 0; --count, first.offset += stride) visit(first);
  }

 protected:
  ~RunVisitor() = default;
};

struct Pattern {
  std::int64_t offset = 0;
  std::int64_t stride = 0;
  std::size_t item_bytes = 0;
  std::size_t count = 0;
  std::shared_ptr<const Shape> shape;  // null: each item is one run

  static Pattern of(Run run);
  // The parts one after the other.
  static Pattern join(const std::vector<Pattern>& parts);
  static Pattern join(const std::vector<Run>& runs);

  std::size_t bytes() const { return item_bytes * count; }
  bool is_run() const { return !shape && count <= 1; }
  Pattern moved(std::int64_t distance) const;
  Pattern repeated(std::size_t times, std::int64_t step) const;
  // Repeated for ever: the functions below accept any position, though `count` is small.
  Pattern tiled(std::int64_t step) const { return repeated(2, step); }

  // `base` is an integer because it may be MPI_BOTTOM, or lie outside the memory that is touched.
  void pack(std::intptr_t base, std::size_t position, std::byte* out, std::size_t length) const;
  void unpack(std::intptr_t base, std::size_t position, const std::byte* in, std::size_t length) const;
  // In packed order. Runs that touch may come separately.
  void walk(std::size_t position, std::size_t length, RunVisitor& visitor) const;
  std::int64_t offset_of(std::size_t position) const;

  // The bytes follow from the pattern alone. deserialise() takes what it reads off the front of `in`.
  void serialise(std::vector<std::byte>& out) const;
  static Pattern deserialise(std::span<const std::byte>& in);
};

// Calls `function(Run)` for each longest run in a range of positions.
template <class Function>
void for_each_run(const Pattern& pattern, std::size_t position, std::size_t length, Function&& function) {
  struct Joiner final : RunVisitor {
    explicit Joiner(Function& function) : function(function) {}
    void visit(Run run) override {
      if (run.offset != open.end()) {
        if (open.bytes != 0) function(open);
        open = {run.offset, 0};
      }
      open.bytes += run.bytes;
    }
    Function& function;
    Run open;
  } joiner(function);
  pattern.walk(position, length, joiner);
  if (joiner.open.bytes != 0) function(joiner.open);
}

}  // namespace belay::mpi
