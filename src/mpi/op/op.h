// Reduction operations. A predefined one is a table of kernels, one for each Scalar; they also serve derived types that
// are made of one predefined type. The results are the same bits on every CPU, whichever kernels it gets.
#pragma once

#include <mpi.h>

#include <array>
#include <cstddef>

#include "mpi/core/callback.h"
#include "mpi/core/object.h"
#include "mpi/datatype/datatype.h"

namespace belay::mpi {

// out[i] = left[i] (op) right[i] for `count` elements at any alignment. `out` may be the same as either input.
using Kernel = void (*)(const void* left, const void* right, void* out, std::size_t count);

struct Kernels {
  Kernel in_memory = nullptr;  // for elements an extent apart
  Kernel packed = nullptr;     // differs for the pairs that have padding
};
using KernelTable = std::array<Kernels, kScalars>;

class Op final : public Handled<Op, MPI_Op, Kind::op> {
 public:
  Op(const char* label, const KernelTable& kernels, bool commutative = true)
      : kernels_(&kernels), label_(label), commutative_(commutative) {}
  Op(Callback function, bool commutative);

  bool commutative() const { return commutative_; }
  bool user_defined() const { return !function_.is_null(); }

  // Throws MPI_ERR_OP unless a reduction can apply it to `type`. MPI_REPLACE and MPI_NO_OP never pass.
  void check(const Datatype& type) const {
    if (!kernel(type)) [[unlikely]]
      check_without_kernel(type);
  }
  // The same for a one-sided call, which takes those two but no operation of the user's.
  void check_for_accumulate(const Datatype& type) const;

  // Null unless both the operation and the type are predefined.
  Kernel kernel(const Datatype& type) const { return kernels_of(type).in_memory; }
  // For the packed form of a type, whose elements are type.element()->size() long. Null for a user's operation,
  // MPI_REPLACE and MPI_NO_OP.
  Kernel packed_kernel(const Datatype& type) const {
    return type.element() ? kernels_of(*type.element()).packed : nullptr;
  }

  // inout = in (op) inout, on buffers laid out as `type`. A user's operation runs Outside; neither form throws.
  void reduce(const void* in, void* inout, MPI_Count count, const Datatype& type) const {
    reduce(in, inout, inout, count, type);
  }
  // out = left (op) right. `out` may be the same as either; a user's operation is quickest when it is `right`.
  void reduce(const void* left, const void* right, void* out, MPI_Count count, const Datatype& type) const {
    if (const Kernel direct = kernel(type)) [[likely]]
      return direct(left, right, out, static_cast<std::size_t>(count));
    reduce_without_kernel(left, right, out, count, type);
  }

  // For one-sided calls: combines packed elements into `target`, from `offset` in its packed form. `offset` and `bytes`
  // are multiples of element.size().
  void accumulate(const std::byte* in, std::size_t bytes, const channel::Buffer& target, std::size_t offset,
                  const Datatype& element) const;

 private:
  const Kernels& kernels_of(const Datatype& type) const { return (*kernels_)[static_cast<std::size_t>(type.scalar())]; }
  void check_without_kernel(const Datatype& type) const;
  void reduce_without_kernel(const void* left, const void* right, void* out, MPI_Count count,
                             const Datatype& type) const;
  void call_user(const void* in, void* inout, MPI_Count count, const Datatype& type) const;

  const KernelTable* kernels_;
  Callback function_;
  const char* label_ = "the operation";
  bool commutative_;
};

}  // namespace belay::mpi
