// What one collective call needs while it runs: its messages in flight, its scratch memory, and the objects that the
// program may free meanwhile. Workspaces are recycled, so a warm call allocates nothing.
#pragma once

#include <cstddef>
#include <memory>
#include <utility>
#include <vector>

#include "channel/operation.h"
#include "mpi/coll/algorithm/blocks.h"
#include "mpi/coll/scratch.h"
#include "mpi/core/object.h"
#include "mpi/op/op.h"

namespace belay::mpi::coll {

inline algorithm::Element element_of(const Datatype& type) {
  const bool contiguous = type.contiguous();
  return {static_cast<std::size_t>(type.size()), type.extent(), contiguous ? type.true_lower_bound() : 0,
          contiguous ? nullptr : &type};
}

// An operation and a datatype that have been checked against each other.
struct PreparedReduction : algorithm::Reduction {
  // Only predefined objects are sure to be what they were in an earlier call.
  bool serves(const Op& other_op, const Datatype& other_type) const {
    return lasting && op == &other_op && type == &other_type;
  }
  void prepare(const Op& new_op, const Datatype& new_type);

  const Op* op = nullptr;
  const Datatype* type = nullptr;
  bool lasting = false;
  // If it streams: the kernel, and the size of its elements as a power of two.
  Kernel kernel = nullptr;
  int element_shift = 0;
};

// Reduces a message straight out of the transport's memory, which saves a pass over it.
class Combiner final : public channel::Layout {
 public:
  void pack(const std::byte* base, std::size_t offset, std::byte* out, std::size_t bytes) const override;
  void unpack(std::byte* base, std::size_t offset, const std::byte* in, std::size_t bytes) const override;

  const PreparedReduction* reduction = nullptr;
  algorithm::Side theirs = algorithm::Side::left;
  const std::byte* own = nullptr;
};

struct Incoming : channel::Receive {
  Combiner combiner;
};

// Operations that stay in place while in flight, and are used again once all are done.
template <class Operation>
class InFlight {
 public:
  Operation& add() {
    if (used_ == slots_.size()) [[unlikely]]
      grow();
    return *slots_[used_++];
  }

  // Whether all are done. `retire` sees each once.
  template <class Retire>
  bool settle(Retire retire) {
    for (; retired_ < used_; ++retired_) {
      if (!slots_[retired_]->done) return false;
      retire(*slots_[retired_]);
    }
    used_ = retired_ = 0;
    return true;
  }
  bool empty() const { return used_ == 0; }

 private:
  [[gnu::noinline]] void grow() { slots_.push_back(std::make_unique<Operation>()); }

  std::vector<std::unique_ptr<Operation>> slots_;
  std::size_t used_ = 0;
  std::size_t retired_ = 0;
};

// One step of a schedule that runs in the background.
struct Step {
  enum class Kind : std::uint8_t { send, receive, receive_combined, await_receives, await_all, copy, reduce };

  Step(Kind kind, int peer) : kind(kind), peer(peer) {}

  Kind kind;
  algorithm::Side theirs = algorithm::Side::left;
  int peer;
  channel::Number number = 0;
  channel::Buffer from, to;
  algorithm::Operands operands{};  // for receive_combined, `left` is this rank's own
};

class Workspace {
 public:
  struct Recycle {
    void operator()(Workspace* workspace) const {
      if (ready_ || !workspace->is_clean()) [[unlikely]]
        return workspace->clean_and_recycle();
      ready_ = workspace;
    }
  };
  using Lease = std::unique_ptr<Workspace, Recycle>;
  static Lease lease() { return Lease(ready_ ? std::exchange(ready_, nullptr) : spare_or_new()); }

  bool idle() const { return sends.empty() && receives.empty(); }
  void keep(const Object& object);

  InFlight<channel::Send> sends;
  InFlight<Incoming> receives;
  Scratch scratch;
  PreparedReduction reduction;
  std::vector<Step> steps;

 private:
  bool is_clean() const { return idle() && scratch.unused() && kept_.empty() && steps.empty(); }
  void clean_and_recycle();
  static Workspace* spare_or_new();

  static inline Workspace* ready_ = nullptr;  // all that calls which do not overlap ever need
  std::vector<Ref<const Object>> kept_;
  Workspace* next_spare_ = nullptr;
};

}  // namespace belay::mpi::coll
