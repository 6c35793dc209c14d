#include "mpi/op/op.h"

#include <algorithm>
#include <cstdlib>
#include <memory>

#include "mpi/api.h"
#include "mpi/core/entry.h"
#include "mpi/core/gate.h"
#include "mpi/op/kernels.h"

namespace belay::mpi {
namespace {

constexpr KernelTable kNoKernels{};

// Elements that are not contiguous are combined in packed pieces of about this size.
constexpr std::size_t kCombinedBytes = 4096;

// out = left (op) right, from `offset` in the packed forms of the last two.
void combine_packed(Kernel kernel, std::size_t element_bytes, const channel::Buffer& left, const channel::Buffer& right,
                    const channel::Buffer& out, std::size_t offset) {
  if (!left.layout && !right.layout && !out.layout) {
    return kernel(left.base, right.base + offset, out.base + offset, left.bytes / element_bytes);
  }
  alignas(64) std::byte left_piece[kCombinedBytes];
  alignas(64) std::byte right_piece[kCombinedBytes];
  const std::size_t step = kCombinedBytes - kCombinedBytes % element_bytes;
  for (std::size_t done = 0; done < left.bytes; done += step) {
    const std::size_t bytes = std::min(step, left.bytes - done);
    if (left.layout) left.read(done, left_piece, bytes);
    right.read(offset + done, right_piece, bytes);
    kernel(left.layout ? left_piece : left.base + done, right_piece, right_piece, bytes / element_bytes);
    out.write(offset + done, right_piece, bytes);
  }
}

template <class... Args>
void install_operation(MPI_Op handle, const Args&... arguments) {
  (new Op(arguments...))->predefine(handle);
}

}  // namespace

Op::Op(Callback function, bool commutative) : kernels_(&kNoKernels), function_(function), commutative_(commutative) {}

void Op::check_without_kernel(const Datatype& type) const {
  if (user_defined() || packed_kernel(type)) return;
  if (kernels_ == &kNoKernels) error(MPI_ERR_OP, "{} is for one-sided calls only", label_);
  if (type.element()) {
    error(MPI_ERR_OP, "{} is not defined for {}", label_, Datatype::from(type.element()->definition().named).label);
  }
  if (type.size() != 0) error(MPI_ERR_OP, "{} needs a datatype that is made of one predefined type", label_);
}

void Op::check_for_accumulate(const Datatype& type) const {
  if (user_defined()) error(MPI_ERR_OP, "one-sided calls take predefined operations only");
  if (kernels_ != &kNoKernels) check(type);
}

void Op::call_user(const void* in, void* inout, MPI_Count count, const Datatype& type) const {
  // The program may have freed the type while a nonblocking reduction uses it.
  Ref<Datatype> stand_in;
  if (!type.handle()) stand_in = Datatype::from(type.publish_copy());
  const MPI_Datatype handle = stand_in ? stand_in->handle() : type.handle();
  const Callback function = function_;
  const MPI_Aint extent = type.extent();
  {
    const Outside outside;
    function.reduce(in, inout, count, handle, extent);
  }
  if (stand_in) stand_in->withdraw();
}

void Op::reduce_without_kernel(const void* left, const void* right, void* out, MPI_Count count,
                               const Datatype& type) const {
  if (count == 0) return;
  const auto items = [&](const void* base) { return type.buffer(base, count); };
  if (!user_defined()) {
    if (type.size() == 0) return;
    return combine_packed(packed_kernel(type), type.element()->size(), items(left), items(right), items(out), 0);
  }
  if (out != left || out == right) {
    copy(items(right), items(out));
    return call_user(left, out, count, type);
  }
  const Ref<const Datatype> held = type;
  const Footprint footprint = type.footprint(count);
  // The user's function may assign whole structures, with their padding, and expects them aligned.
  const std::size_t margin = std::abs(type.extent());
  const auto space =
      std::make_unique_for_overwrite<std::byte[]>(2 * margin + alignof(std::max_align_t) + footprint.bytes);
  const auto origin = reinterpret_cast<std::uintptr_t>(space.get()) + margin - footprint.first;
  auto* scratch = reinterpret_cast<void*>((origin + alignof(std::max_align_t) - 1) & -alignof(std::max_align_t));
  copy(items(right), items(scratch));
  call_user(left, scratch, count, type);
  copy(items(scratch), items(out));
}

void Op::accumulate(const std::byte* in, std::size_t bytes, const channel::Buffer& target, std::size_t offset,
                    const Datatype& element) const {
  if (bytes == 0 || handle() == MPI_NO_OP) return;
  if (handle() == MPI_REPLACE) return target.write(offset, in, bytes);
  combine_packed(packed_kernel(element), element.size(), channel::Buffer::of(in, bytes), target, target, offset);
}

void install_predefined_operations() {
  PredefinedKernels& tables = *new PredefinedKernels;
  choose_kernels(tables);
  install_operation(MPI_SUM, "MPI_SUM", tables.sum);
  install_operation(MPI_PROD, "MPI_PROD", tables.product);
  install_operation(MPI_MIN, "MPI_MIN", tables.minimum);
  install_operation(MPI_MAX, "MPI_MAX", tables.maximum);
  install_operation(MPI_BAND, "MPI_BAND", tables.bit_and);
  install_operation(MPI_BOR, "MPI_BOR", tables.bit_or);
  install_operation(MPI_BXOR, "MPI_BXOR", tables.bit_xor);
  install_operation(MPI_LAND, "MPI_LAND", tables.logical_and);
  install_operation(MPI_LOR, "MPI_LOR", tables.logical_or);
  install_operation(MPI_LXOR, "MPI_LXOR", tables.logical_xor);
  install_operation(MPI_MINLOC, "MPI_MINLOC", tables.minimum_location);
  install_operation(MPI_MAXLOC, "MPI_MAXLOC", tables.maximum_location);
  install_operation(MPI_REPLACE, "MPI_REPLACE", kNoKernels, false);
  install_operation(MPI_NO_OP, "MPI_NO_OP", kNoKernels, false);
}

void api::Op_create(Callback user_fn, int commute, MPI_Op* op) {
  if (!user_fn) null_argument("user_fn");
  MPI_Op& handle = required(op, "op");
  handle = make<Op>(user_fn, commute != 0)->publish();
}

void api::Op_free(MPI_Op* op) {
  Op& operation = Op::from(required(op, "op"));
  if (operation.predefined()) error(MPI_ERR_OP, "a predefined operation cannot be freed");
  operation.withdraw();
  *op = MPI_OP_NULL;
}

void api::Op_commutative(MPI_Op op, int* commute) { required(commute, "commute") = Op::from(op).commutative(); }

void api::Reduce_local(const void* inbuf, void* inoutbuf, MPI_Count count, MPI_Datatype datatype, MPI_Op op) {
  const Datatype& type = Datatype::committed(datatype);
  const Op& operation = Op::from(op);
  operation.check(type);
  checked_buffer(inbuf, count, type);
  if (checked_buffer(inoutbuf, count, type).bytes != 0 && inbuf == inoutbuf) {
    error(MPI_ERR_BUFFER, "inbuf and inoutbuf are the same buffer");
  }
  operation.reduce(inbuf, inoutbuf, count, type);
}

}  // namespace belay::mpi
