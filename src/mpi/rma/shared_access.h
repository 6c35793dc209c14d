// A window whose ranks all map one region: control words first, then each rank's memory. No call needs the target's
// help. Every atomic operation holds the target's guard, since the CPU cannot update an array or a pair atomically, and
// one element must be atomic against those too.
//
// Only a thread that holds the gate holds a guard, and it waits for nothing meanwhile. So a checkpoint finds every
// guard free, and the rest of the control words are as good after a restart as before.
#pragma once

#include <memory>
#include <vector>

#include "mpi/comm/comm.h"
#include "mpi/core/process.h"
#include "mpi/rma/access.h"

namespace belay::mpi::rma {

// What one rank contributes to a window.
struct Segment {
  MPI_Aint size = 0;
  MPI_Aint disp_unit = 1;
  std::size_t alignment = 1;
};

// The most to which a segment can be aligned: the region is at a different page in each rank.
inline constexpr std::size_t kPageAlignment = 4096;

class SharedAccess final : public Access {
 public:
  // Collective. Null on all ranks if any of them cannot share memory with the others; `obstacle` then says why.
  static std::unique_ptr<SharedAccess> create(Comm& comm, std::span<const Segment> segments, std::string& obstacle);

  [[gnu::always_inline]] void transfer(const Transfer& transfer) override {
    if (awaits_posts()) await_posts();
    if (transfer.action > Action::get) return transfer_under_guard(transfer);
    perform(transfer, memory_of(transfer.target));
  }
  void fence() override;
  void post(std::span<const int> origins) override;
  void start(std::span<const int> targets) override;
  void complete(std::span<const int> targets) override;
  bool end_exposure(std::size_t origins) override;
  void lock(int target, LockType type) override;
  void unlock(int target, LockType type) override;
  void lock_all(LockType type) override;
  void unlock_all(LockType type) override;
  void flush(int /*target*/, Completion completion) override { flush_all(completion); }
  void flush_all(Completion completion) override {
    if (completion == Completion::at_target) std::atomic_thread_fence(std::memory_order_seq_cst);
  }
  std::byte* memory_of(int rank) const override { return region_->data() + offsets_[rank]; }

  bool awaits_posts() const { return !unposted_.empty(); }

 private:
  struct Control;

  SharedAccess(int rank, int size);
  Control& control(int rank) const;
  // The word with the bit that `target` flips when it posts to `origin`.
  std::atomic<std::uint64_t>& posts(int origin, int target) const;
  void await_posts();
  void transfer_under_guard(const Transfer& transfer);

  int rank_;
  int size_;
  std::size_t control_bytes_;
  std::vector<std::uint64_t> posts_seen_;
  std::unique_ptr<SharedRegion> region_;
  std::vector<std::size_t> offsets_;
  std::vector<int> unposted_;  // targets of MPI_Win_start whose post has not been seen
  std::uint64_t fence_arrivals_ = 0;
  std::uint64_t completions_seen_ = 0;
};

}  // namespace belay::mpi::rma
