// A window: its ranks' sizes, the epochs that are open, and the Access that does the work. Everything is plain memory
// or a SharedRegion, so a checkpoint may fall inside any epoch.
#pragma once

#include <optional>

#include "mpi/comm/comm.h"
#include "mpi/core/progress.h"
#include "mpi/rma/access.h"
#include "mpi/rma/shared_access.h"

namespace belay::mpi::rma {

class Window final : public Handled<Window, MPI_Win, Kind::win>, public HasErrorHandler {
 public:
  // Collective. `base` counts for MPI_WIN_FLAVOR_CREATE alone.
  Window(Comm& parent, int flavor, void* base, Segment own);
  // Collective, and the last call on the window.
  void close();

  Comm& comm() const { return *comm_; }
  int flavor() const { return flavor_; }
  void* base() const { return access_->memory_of(comm_->rank()); }
  // Empty for a rank whose memory is out of this process's reach.
  std::span<std::byte> memory_of(int rank) const;
  const Segment& segment(int rank) const { return segments_[flavor_ == MPI_WIN_FLAVOR_DYNAMIC ? 0 : rank]; }
  const AttributeValue* find_attribute(int keyval);

  void check_rank(int rank) const {
    if (static_cast<unsigned>(rank) >= static_cast<unsigned>(comm_->size())) bad_rank(rank);
  }
  // Throws unless an epoch gives access to that rank.
  void admit(int target) {
    if (!all_locked_ && grants_[target] == Grant::none) admit_by_fence(target);
  }
  [[gnu::always_inline]] void transfer(const Transfer& transfer) {
    shared_ ? shared_->transfer(transfer) : access_->transfer(transfer);
    if (transfer.result.bytes != 0 && (shared_ || transfer.target == comm_->rank())) keep_moving();
  }

  // Where those bytes are, if a load or store may touch them right now. Null in all other cases, right or wrong.
  [[gnu::always_inline]] std::byte* reach(int target, MPI_Aint disp, MPI_Aint bytes) {
    if (!shared_ || shared_->awaits_posts() || static_cast<std::size_t>(target) >= grants_.size()) return nullptr;
    const Segment& segment = segments_[target];
    MPI_Aint offset = 0;
    if (__builtin_mul_overflow(disp, segment.disp_unit, &offset) || offset < 0 || bytes > segment.size - offset)
      return nullptr;
    admit(target);
    return shared_->memory_of(target) + offset;
  }

  // Programs wait by looping over calls that have nothing to wait for. This keeps messages moving under such a loop,
  // and now and then gives a shared core away.
  void keep_moving() {
    if (++polls_ % kPollsPerYield == 0)
      progress_once();
    else if (!shared_)
      progress();
  }

  void fence(int assertions);
  void post(const Group& origins);
  void start(const Group& targets);
  void complete();
  void wait();
  bool test();
  void lock(int target, LockType type);
  void unlock(int target);
  void lock_all(LockType type);
  void unlock_all();
  void flush(int target, Completion completion) {
    require_lock();
    shared_ ? shared_->flush(target, completion) : access_->flush(target, completion);
    keep_moving();
  }
  void flush_all(Completion completion);

  Attributes attributes;
  Hints hints;
  std::string label;  // MPI_Win_get_name

 private:
  // Why a target may be accessed, apart from a fence or MPI_Win_lock_all. The locks are in the order of LockType.
  enum class Grant : std::uint8_t { unchecked_lock, shared_lock, exclusive_lock, started, none };

  static constexpr unsigned kPollsPerYield = 32;

  void allocate();
  [[noreturn, gnu::cold]] void bad_rank(int rank) const;
  void require_lock() const {
    if (!all_locked_ && locks_ == 0) error(MPI_ERR_RMA_SYNC, "this call needs MPI_Win_lock or MPI_Win_lock_all first");
  }
  void admit_by_fence(int target);
  // Throws if an access epoch is open; `beside_locks` lets those of MPI_Win_lock pass.
  void require_no_access(bool beside_locks = false) const;
  void require_no_exposure() const;
  void ranks_of(const Group& group, std::vector<int>& ranks) const;

  Ref<Comm> comm_;
  int flavor_;
  std::vector<Segment> segments_;
  std::unique_ptr<Access> access_;
  SharedAccess* shared_ = nullptr;  // access_, if it is of that kind: its quick calls are made inline
  void* private_memory_ = nullptr;

  std::vector<Grant> grants_;
  std::optional<LockType> all_locked_;
  int locks_ = 0;
  bool fence_open_ = false;
  bool fence_used_ = false;
  bool started_ = false;
  bool posted_ = false;
  std::vector<int> targets_;  // of MPI_Win_start
  std::vector<int> origins_;  // of MPI_Win_post
  unsigned polls_ = 0;

  AttributeValue predefined_[MPI_WIN_MODEL - MPI_WIN_BASE + 1];
};

}  // namespace belay::mpi::rma
