// One put, get or atomic operation, after its arguments have been checked.
#pragma once

#include "base/pool.h"
#include "channel/operation.h"
#include "mpi/core/request.h"
#include "mpi/datatype/datatype.h"
#include "mpi/op/op.h"

namespace belay::mpi::rma {

// The request of MPI_Rput and its kin: complete once no part of the transfer needs the origin's buffers.
class TransferRequest final : public Request, public Pooled<TransferRequest> {
 public:
  using Request::Request;

  void add_part() { ++parts_; }
  void finish_part() {
    if (--parts_ == 0 && state() == State::active) complete();
  }

 private:
  void begin() override {
    if (parts_ == 0) complete();
  }

  int parts_ = 0;
};

enum class Action : std::uint8_t { put, get, accumulate, fetch_and_accumulate, compare_and_swap };

struct Transfer {
  Action action;
  int target;
  channel::Buffer place;   // `base` counts from the start of the target's memory; never empty
  channel::Buffer origin;  // as long as `place`, or empty if nothing is written
  channel::Buffer result;  // as long as `place`, or empty if nothing is read
  const Op* op = nullptr;
  const Datatype* element = nullptr;  // may be null for MPI_REPLACE and MPI_NO_OP
  const void* compare = nullptr;
  TransferRequest* request = nullptr;
};

// The largest predefined type, a pair of long doubles.
inline constexpr std::size_t kLargestElement = 32;

// The datatype that must be kept for as long as a buffer is in use, if any.
inline const Datatype* type_of(const channel::Buffer& buffer) { return static_cast<const Datatype*>(buffer.layout); }

// `place` within memory that starts at `base`, which is null for a dynamic window.
inline channel::Buffer located(channel::Buffer place, std::byte* base) {
  place.base = reinterpret_cast<std::byte*>(reinterpret_cast<std::uintptr_t>(base) +
                                            reinterpret_cast<std::uintptr_t>(place.base));
  return place;
}

// Combines packed elements into `target` from `offset` on.
void combine(const Op& op, const Datatype* element, const std::byte* in, std::size_t bytes,
             const channel::Buffer& target, std::size_t offset);

void perform_atomic(const Transfer& transfer, const channel::Buffer& target);

// Carries a transfer out on memory that this process can reach. The caller keeps other atomic operations away.
[[gnu::always_inline]] inline void perform(const Transfer& transfer, std::byte* base) {
  const channel::Buffer target = located(transfer.place, base);
  if (transfer.action == Action::put) return copy(transfer.origin, target);
  if (transfer.action == Action::get) return copy(target, transfer.result);
  perform_atomic(transfer, target);
}

}  // namespace belay::mpi::rma
