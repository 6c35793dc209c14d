#include "mpi/rma/shared_access.h"

#include "arch/cpu.h"
#include "mpi/coll/coll.h"
#include "mpi/core/progress.h"

namespace belay::mpi::rma {
namespace {

std::size_t align_up(std::size_t offset, std::size_t alignment) { return (offset + alignment - 1) & ~(alignment - 1); }

std::uint64_t post_bit(int target) { return std::uint64_t{1} << (target % 64); }

template <class Condition>
void await_store(Condition&& condition) {
  wait_until(condition, Woken::by_memory);
}

}  // namespace

// One for each rank, followed by its bits for posts.
struct SharedAccess::Control {
  alignas(arch::kCacheLine) FairLock lock;
  std::atomic<bool> guard;
  alignas(arch::kCacheLine) std::atomic<std::uint64_t> completions;
  std::atomic<std::uint64_t> fence_arrivals;  // rank 0's counts for all
};

SharedAccess::SharedAccess(int rank, int size)
    : rank_(rank),
      size_(size),
      control_bytes_(align_up(sizeof(Control) + (size + 7) / 8, 2 * arch::kCacheLine)),
      posts_seen_(size / 64 + 1) {}

std::unique_ptr<SharedAccess> SharedAccess::create(Comm& comm, std::span<const Segment> segments,
                                                   std::string& obstacle) {
  std::unique_ptr<SharedAccess> access(new SharedAccess(comm.rank(), comm.size()));
  std::size_t end = align_up(access->control_bytes_ * comm.size(), kPageAlignment);
  for (const Segment& segment : segments) {
    access->offsets_.push_back(align_up(end, segment.alignment));
    if (__builtin_add_overflow(access->offsets_.back(), segment.size, &end) || end > PTRDIFF_MAX)
      error(MPI_ERR_NO_MEM, "the window is larger than any memory");
  }

  // Rank 0 saves the control words along with its memory.
  const std::size_t own_begin = comm.rank() == 0 ? 0 : access->offsets_[comm.rank()];
  const std::size_t own_end = access->offsets_[comm.rank()] + segments[comm.rank()].size;
  obstacle = "its ranks are not all on one host, or one of them is short of memory";
  try {
    // Contexts are sure to differ only between communicators that have a rank in common.
    const std::string key = fmt::format("window-{:x}-{}", comm.context(), comm.group().job_rank(0));
    access->region_ = SharedRegion::map(key, end, comm.group().job_ranks(), own_begin, own_end - own_begin);
  } catch (const Failure& failure) {
    obstacle = failure.what();
  }
  int mapped = access->region_ != nullptr;
  coll::allreduce(comm, &mapped, 1, MPI_INT, MPI_LAND);
  return mapped ? std::move(access) : nullptr;
}

SharedAccess::Control& SharedAccess::control(int rank) const {
  return *reinterpret_cast<Control*>(region_->data() + rank * control_bytes_);
}

std::atomic<std::uint64_t>& SharedAccess::posts(int origin, int target) const {
  return reinterpret_cast<std::atomic<std::uint64_t>*>(&control(origin) + 1)[target / 64];
}

void SharedAccess::transfer_under_guard(const Transfer& transfer) {
  std::atomic<bool>& guard = control(transfer.target).guard;
  while (guard.exchange(true, std::memory_order_acquire))
    await_store([&] { return !guard.load(std::memory_order_relaxed); });
  perform_atomic(transfer, located(transfer.place, memory_of(transfer.target)));
  guard.store(false, std::memory_order_release);
}

void SharedAccess::fence() {
  std::atomic<std::uint64_t>& arrivals = control(0).fence_arrivals;
  fence_arrivals_ += size_;
  if (arrivals.fetch_add(1) + 1 == fence_arrivals_) return;
  await_store([&] { return arrivals.load(std::memory_order_acquire) >= fence_arrivals_; });
}

void SharedAccess::post(std::span<const int> origins) {
  for (const int origin : origins) posts(origin, rank_).fetch_xor(post_bit(rank_));
}

// Waits only when it must, so that ranks may start before they post.
void SharedAccess::start(std::span<const int> targets) { unposted_.assign(targets.begin(), targets.end()); }

void SharedAccess::await_posts() {
  await_store([&] {
    for (; !unposted_.empty(); unposted_.pop_back()) {
      const int target = unposted_.back();
      std::uint64_t& seen = posts_seen_[target / 64];
      if (((posts(rank_, target).load(std::memory_order_acquire) ^ seen) & post_bit(target)) == 0) return false;
      seen ^= post_bit(target);
    }
    return true;
  });
}

void SharedAccess::complete(std::span<const int> targets) {
  await_posts();
  for (const int target : targets) control(target).completions.fetch_add(1);
}

bool SharedAccess::end_exposure(std::size_t origins) {
  if (control(rank_).completions.load(std::memory_order_acquire) < completions_seen_ + origins) return false;
  completions_seen_ += origins;
  return true;
}

void SharedAccess::lock(int target, LockType type) {
  if (type == LockType::none) return;
  FairLock& lock = control(target).lock;
  const FairLock::Ticket ticket = lock.request(type);
  await_store([&] { return lock.granted(ticket, type); });
}

void SharedAccess::unlock(int target, LockType type) {
  if (type == LockType::none) return flush(target, Completion::at_target);
  control(target).lock.release(type);
}

void SharedAccess::lock_all(LockType type) {
  for (int target = 0; target < size_; ++target) lock(target, type);
}

void SharedAccess::unlock_all(LockType type) {
  if (type == LockType::none) return flush_all(Completion::at_target);
  for (int target = 0; target < size_; ++target) unlock(target, type);
}

}  // namespace belay::mpi::rma
