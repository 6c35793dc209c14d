#include "mpi/rma/transfer.h"

#include <algorithm>
#include <vector>

namespace belay::mpi::rma {
namespace {

void accumulate_into(const Transfer& transfer, const channel::Buffer& origin, const channel::Buffer& target) {
  if (!origin.layout) return combine(*transfer.op, transfer.element, origin.base, origin.bytes, target, 0);
  alignas(64) std::byte piece[8192];
  const std::size_t step = sizeof piece - (transfer.element ? sizeof piece % transfer.element->size() : 0);
  for (std::size_t done = 0; done < origin.bytes; done += step) {
    const std::size_t length = std::min(step, origin.bytes - done);
    origin.read(done, piece, length);
    combine(*transfer.op, transfer.element, piece, length, target, done);
  }
}

}  // namespace

void combine(const Op& op, const Datatype* element, const std::byte* in, std::size_t bytes,
             const channel::Buffer& target, std::size_t offset) {
  if (!element) return target.write(offset, in, bytes);
  op.accumulate(in, bytes, target, offset, *element);
}

// Programs pass one variable as both operand and result of an operation on one element, so that result is stored last.
void perform_atomic(const Transfer& transfer, const channel::Buffer& target) {
  if (transfer.action == Action::accumulate) return accumulate_into(transfer, transfer.origin, target);
  if (target.bytes > kLargestElement) {
    copy(target, transfer.result);
    return accumulate_into(transfer, transfer.origin, target);
  }
  std::byte before[kLargestElement];
  target.read(0, before, target.bytes);
  if (transfer.action == Action::fetch_and_accumulate)
    accumulate_into(transfer, transfer.origin, target);
  else if (std::memcmp(before, transfer.compare, target.bytes) == 0)
    copy(transfer.origin, target);
  transfer.result.write(0, before, target.bytes);
}

}  // namespace belay::mpi::rma
