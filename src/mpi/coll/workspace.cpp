#include "mpi/coll/workspace.h"

namespace belay::mpi::coll {
namespace {

// Idle scratch memory is part of every checkpoint, so there is a limit to it.
constexpr std::size_t kSpareScratchBytes = std::size_t{16} << 20;
constexpr int kSpareWorkspaces = 64;

struct Spares {
  Workspace* first = nullptr;
  int count = 0;
  std::size_t scratch_bytes = 0;
};
constinit Spares spares;

}  // namespace

void Combiner::pack(const std::byte* /*base*/, std::size_t /*offset*/, std::byte* /*out*/,
                    std::size_t /*bytes*/) const {
  BELAY_ASSERT(false);  // only receives have this layout
}

void Combiner::unpack(std::byte* base, std::size_t offset, const std::byte* in, std::size_t bytes) const {
  const auto operands = algorithm::Operands::of(theirs, in, own + offset, base + offset, bytes >> element_shift);
  kernel(operands.left, operands.right, operands.out, operands.count);
}

Workspace::Lease Workspace::lease() {
  Workspace* workspace = spares.first;
  if (!workspace) [[unlikely]]
    return Lease(new Workspace);
  spares.first = workspace->next_spare;
  --spares.count;
  spares.scratch_bytes -= workspace->scratch.capacity();
  return Lease(workspace);
}

void Workspace::Recycle::operator()(Workspace* workspace) const {
  // An exception has cut a call short, and the channel still refers to its operations: they must stay.
  if (!workspace->sends.empty() || !workspace->receives.empty()) [[unlikely]]
    return;
  if (spares.count == kSpareWorkspaces) [[unlikely]] {
    delete workspace;
    return;
  }
  workspace->kept.clear();
  workspace->steps.clear();
  workspace->scratch.reset(kSpareScratchBytes - spares.scratch_bytes);
  workspace->next_spare = spares.first;
  spares.first = workspace;
  ++spares.count;
  spares.scratch_bytes += workspace->scratch.capacity();
}

}  // namespace belay::mpi::coll
