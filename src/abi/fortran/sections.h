// Buffers that mpi_f08 passes with gfortran's array descriptor, and that may therefore be sections such as a(1:n:2).
//
// A blocking call works on a packed copy. A nonblocking transfer gets a datatype that describes the section. A
// contiguous array, which is the usual case, passes as it is.
#pragma once

#include <cstddef>

#include "abi/fortran/arguments.h"

#pragma GCC visibility push(hidden)
namespace belay::abi {

// As gfortran 8 and later lay it out.
struct Descriptor {
  struct Dimension {
    std::ptrdiff_t stride, lower, upper;
  };

  std::ptrdiff_t extent(int axis) const { return dimensions[axis].upper - dimensions[axis].lower + 1; }
  std::ptrdiff_t byte_stride(int axis) const { return dimensions[axis].stride * span; }
  bool contiguous() const { return rank == 0 || has_no_gaps(); }
  bool has_no_gaps() const;

  char* base;
  std::size_t offset;
  std::size_t element_size;
  int version;
  signed char rank;
  signed char type;
  short attribute;
  std::ptrdiff_t span;
  Dimension dimensions[15];  // only the first `rank` exist
};

class PackedSection {
 public:
  PackedSection(const Descriptor* section, Flow flow) : section_(*section), flow_(flow) {
    if (!section->contiguous()) pack();
  }
  PackedSection(const PackedSection&) = delete;
  ~PackedSection() {
    if (copy_) unpack();
  }
  void* address() const { return copy_ ? copy_ : section_.base; }

 private:
  void pack();
  void unpack();

  const Descriptor& section_;
  Flow flow_;
  char* copy_ = nullptr;
};

// Restates `count` items of `datatype` in a section as one item of a new datatype.
class TypedSection {
 public:
  template <class Count>
  TypedSection(const Descriptor* section, const Count* count, const int* datatype)
      : count_(*count), datatype_(*datatype) {
    if (!section->contiguous()) describe(*section);
  }
  TypedSection(const TypedSection&) = delete;
  ~TypedSection() {
    if (made_) belay_MPI_Type_free(&made_);
  }

  // False if an item of the datatype would straddle a gap.
  bool usable() const { return usable_; }
  // For a count of either width, since the low half comes first.
  template <class Count>
  Count* count() {
    return reinterpret_cast<Count*>(&count_);
  }
  int* datatype() { return &datatype_; }

 private:
  void describe(const Descriptor& section);

  MPI_Count count_;
  int datatype_;
  MPI_Datatype made_ = nullptr;
  bool usable_ = true;
};

void refuse_section(const char* call, int* ierror);

}  // namespace belay::abi
#pragma GCC visibility pop
