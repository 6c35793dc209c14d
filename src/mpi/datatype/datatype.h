// MPI datatypes. A type is three things: the Recipe that made it, which also gives its sequence of elements; its
// Bounds; and the Pattern of its bytes, which is all that moving data needs. The packed form is the elements' native
// bytes in order, with no header.
#pragma once

#include <mpi.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "channel/operation.h"
#include "mpi/attr/attributes.h"
#include "mpi/core/error.h"
#include "mpi/core/object.h"
#include "mpi/datatype/bounds.h"
#include "mpi/datatype/pattern.h"
#include "mpi/datatype/scalar.h"

namespace belay::mpi {

struct Recipe;

// The memory that some items touch, relative to their buffer's address. Scratch space for them is `bytes` long, and
// its address as a buffer is its start minus `first`.
struct Footprint {
  MPI_Aint first = 0;
  std::size_t bytes = 0;
};

class Datatype final : public Handled<Datatype, MPI_Datatype, Kind::datatype>, public channel::Layout {
 public:
  // What a type is, as opposed to what the program has done with its handle.
  struct Definition {
    Bounds bounds;
    Pattern pattern;
    std::shared_ptr<const Recipe> recipe;
    Scalar scalar = Scalar::none;  // of a predefined type
    MPI_Datatype named = nullptr;  // for an elementary type, a named one with the same bits: the same in every rank
    const Datatype* element = nullptr;  // see element()
    MPI_Count primitives = 0;           // as MPI_Get_elements counts them
    MPI_Count external_size = 0;        // in external32
  };

  explicit Datatype(Definition definition);

  static Datatype& committed(MPI_Datatype handle) {
    Datatype& type = from(handle);
    if (!type.committed_) not_committed();
    return type;
  }
  bool is_committed() const { return committed_; }
  void commit() { committed_ = true; }

  MPI_Count size() const { return size_; }
  MPI_Aint extent() const { return extent_; }
  MPI_Aint lower_bound() const { return definition_.bounds.lower(); }
  MPI_Aint true_lower_bound() const { return definition_.bounds.true_lower(); }
  MPI_Aint true_extent() const { return definition_.bounds.true_extent(); }
  Footprint footprint(MPI_Count count) const;
  // Whether any number of items are one run of bytes, which starts at true_lower_bound().
  bool contiguous() const { return contiguous_; }

  // The one predefined type that it is made of, or null if there are several or none. A pair counts as one type.
  const Datatype* element() const { return definition_.element; }
  // Named types, and those from MPI_Type_create_f90_*.
  bool elementary() const { return definition_.element == this; }
  Scalar scalar() const { return definition_.scalar; }
  const Definition& definition() const { return definition_; }
  // Of any number of items in a row; for_each_run() walks it.
  const Pattern& tiling() const { return tiling_; }

  // The buffer refers to this object unless its layout is null.
  channel::Buffer buffer(const void* base, MPI_Count count) const {
    const auto bytes = static_cast<std::size_t>(count * size_);
    const auto address = reinterpret_cast<std::intptr_t>(base);
    if (contiguous_ || (count <= 1 && definition_.pattern.is_run())) [[likely]]
      return {reinterpret_cast<std::byte*>(address + start_), bytes};
    return {reinterpret_cast<std::byte*>(address), bytes, this};
  }
  void pack(const std::byte* base, std::size_t offset, std::byte* out, std::size_t bytes) const override;
  void unpack(std::byte* base, std::size_t offset, const std::byte* in, std::size_t bytes) const override;

  // For the target of a one-sided call. Appends to `out`. The copy has the same bounds, bytes and element(), is
  // committed, and has no recipe.
  void serialise(std::vector<std::byte>& out) const;
  static Ref<Datatype> deserialise(std::span<const std::byte> in);

  // The handle of a predefined type, or else a handle to a new, equal type that the program must free.
  MPI_Datatype publish_copy() const;
  // Also commits it.
  void make_elementary();

  Attributes attributes;
  std::string label;  // MPI_Type_get_name

 private:
  [[noreturn, gnu::cold]] static void not_committed();

  bool committed_ = false;
  bool contiguous_;
  MPI_Count size_;
  MPI_Aint start_;
  MPI_Aint extent_;
  Definition definition_;
  Pattern tiling_;
};

// The markers that MPI-3 removed. The standard ABI has no name for them, but binaries for other libraries use them.
inline constexpr std::uintptr_t kLowerBoundMarker = 0x204;
inline constexpr std::uintptr_t kUpperBoundMarker = 0x205;

// Returns the count, unless it is negative.
MPI_Count checked_count(MPI_Count count);

[[gnu::cold]] void check_unusual_buffer(const void* base, MPI_Count count, const Datatype& type);

// Rejects a count that is negative or too large, MPI_IN_PLACE, and a null buffer that cannot mean MPI_BOTTOM.
[[gnu::always_inline]] inline channel::Buffer checked_buffer(const void* base, MPI_Count count, const Datatype& type) {
  MPI_Count bytes = 0;
  if (count < 0 || __builtin_mul_overflow(count, type.size(), &bytes) ||
      (reinterpret_cast<std::uintptr_t>(base) <= 1 && bytes != 0)) [[unlikely]]
    check_unusual_buffer(base, count, type);
  return type.buffer(base, count);
}

void copy_between_layouts(const channel::Buffer& from, const channel::Buffer& to, std::size_t bytes);

// Copies as many bytes as the shorter has. The buffers do not overlap, unless they are the same.
inline void copy(const channel::Buffer& from, const channel::Buffer& to) {
  const std::size_t bytes = from.bytes < to.bytes ? from.bytes : to.bytes;
  if (from.base == to.base && from.layout == to.layout) return;
  if (!from.layout) return to.write(0, from.base, bytes);
  if (!to.layout) return from.read(0, to.base, bytes);
  copy_between_layouts(from, to, bytes);
}

}  // namespace belay::mpi
