#include "mpi/coll/workspace.h"

#include <bit>

namespace belay::mpi::coll {
namespace {

// Idle scratch memory is part of every checkpoint, so there are limits to it.
constexpr std::size_t kReadyScratchBytes = std::size_t{16} << 20;
constexpr std::size_t kSpareScratchBytes = std::size_t{128} << 10;
constexpr int kSpareWorkspaces = 64;

struct Spares {
  Workspace* first = nullptr;
  int count = 0;
};
constinit Spares spares;

}  // namespace

void Combiner::pack(const std::byte* /*base*/, std::size_t /*offset*/, std::byte* /*out*/,
                    std::size_t /*bytes*/) const {
  BELAY_ASSERT(false);  // only receives have this layout
}

void Combiner::unpack(std::byte* base, std::size_t offset, const std::byte* in, std::size_t bytes) const {
  const auto operands =
      algorithm::Operands::of(theirs, in, own + offset, base + offset, bytes >> reduction->element_shift);
  reduction->kernel(operands.left, operands.right, operands.out, operands.count);
}

void PreparedReduction::prepare(const Op& new_op, const Datatype& new_type) {
  new_op.check(new_type);
  op = &new_op;
  type = &new_type;
  lasting = op->predefined() && type->predefined();
  static_cast<Element&>(*this) = element_of(*type);
  true_lower_bound = type->true_lower_bound();
  true_extent = type->true_extent();
  commutative = op->commutative();
  kernel = op->packed_kernel(*type);
  // The pieces of a message must not cut an element, and items that hold nothing make no message.
  const std::size_t element_size = kernel && size != 0 ? type->element()->size() : 0;
  element_shift = std::countr_zero(element_size);
  streams = type->contiguous() && std::has_single_bit(element_size);
}

void Workspace::keep(const Object& object) { kept_.emplace_back(object); }

Workspace* Workspace::spare_or_new() {
  if (!spares.first) return new Workspace;
  --spares.count;
  return std::exchange(spares.first, spares.first->next_spare_);
}

void Workspace::clean_and_recycle() {
  // An exception has cut a call short, and the channel still refers to its operations: they must stay.
  if (!idle()) [[unlikely]]
    return;
  kept_.clear();
  steps.clear();
  scratch.reset(ready_ ? kSpareScratchBytes : kReadyScratchBytes);
  if (!ready_) {
    ready_ = this;
  } else if (spares.count == kSpareWorkspaces) {
    delete this;
  } else {
    next_spare_ = std::exchange(spares.first, this);
    ++spares.count;
  }
}

}  // namespace belay::mpi::coll
