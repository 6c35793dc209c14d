// What one collective call needs while it runs: its messages in flight, its scratch memory, and the objects that the
// program may free meanwhile. Workspaces are recycled, so a warm call allocates nothing.
#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "channel/operation.h"
#include "mpi/coll/algorithm/schedule.h"
#include "mpi/coll/scratch.h"
#include "mpi/core/object.h"
#include "mpi/op/op.h"

namespace belay::mpi::coll {

// Reduces a message straight out of the transport's memory, which saves a pass over it.
class Combiner final : public channel::Layout {
 public:
  void pack(const std::byte* base, std::size_t offset, std::byte* out, std::size_t bytes) const override;
  void unpack(std::byte* base, std::size_t offset, const std::byte* in, std::size_t bytes) const override;

  Kernel kernel = nullptr;
  int element_shift = 0;  // the elements' size, as a power of two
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
      slots_.push_back(std::make_unique<Operation>());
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
  std::vector<std::unique_ptr<Operation>> slots_;
  std::size_t used_ = 0;
  std::size_t retired_ = 0;
};

// One step of a schedule that runs in the background.
struct Step {
  enum class Kind : std::uint8_t { send, receive, receive_combined, await_receives, await_all, copy, reduce };

  Kind kind;
  algorithm::Side theirs = algorithm::Side::left;
  int peer = 0;
  channel::Number number = 0;
  channel::Buffer from, to;
  algorithm::Operands operands{};  // for receive_combined, `left` is this rank's own
};

struct Workspace {
  struct Recycle {
    void operator()(Workspace* workspace) const;
  };
  using Lease = std::unique_ptr<Workspace, Recycle>;
  static Lease lease();

  InFlight<channel::Send> sends;
  InFlight<Incoming> receives;
  Scratch scratch;
  std::vector<Ref<const Object>> kept;
  std::vector<Step> steps;
  Workspace* next_spare = nullptr;
};

}  // namespace belay::mpi::coll
