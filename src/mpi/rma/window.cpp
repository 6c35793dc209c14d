#include "mpi/rma/window.h"

#include <algorithm>

#include "mpi/coll/coll.h"
#include "mpi/env/memory.h"
#include "mpi/rma/message_access.h"

namespace belay::mpi::rma {

Window::Window(Comm& parent, int flavor, void* base, Segment own)
    : comm_(parent.duplicate()), flavor_(flavor), segments_{own}, grants_(parent.size(), Grant::none) {
  note_unrepeatable(comm_->group().job_ranks(), "it uses a window");
  if (flavor != MPI_WIN_FLAVOR_DYNAMIC) {
    segments_.resize(comm_->size());
    coll::allgather(*comm_, &own, sizeof own, segments_.data());
  }
  if (flavor == MPI_WIN_FLAVOR_ALLOCATE || flavor == MPI_WIN_FLAVOR_SHARED)
    allocate();
  else
    access_ = std::make_unique<MessageAccess>(*comm_, base);
}

void Window::allocate() {
  const auto packed = [](const Segment& segment) { return segment.alignment == 1; };
  const auto beyond_a_page = [](const Segment& segment) { return segment.alignment > kPageAlignment; };
  const bool all_packed = std::ranges::any_of(segments_, packed);
  // CPUs fetch cache lines in pairs, so ranks that share a pair slow each other down.
  for (Segment& segment : segments_)
    segment.alignment = all_packed ? 1 : std::max(segment.alignment, 2 * arch::kCacheLine);

  if (comm_->size() > 1 && (flavor_ == MPI_WIN_FLAVOR_SHARED || std::ranges::none_of(segments_, beyond_a_page))) {
    std::string obstacle;
    access_ = SharedAccess::create(*comm_, segments_, obstacle);
    shared_ = static_cast<SharedAccess*>(access_.get());
    if (shared_) return;
    if (flavor_ == MPI_WIN_FLAVOR_SHARED) error(MPI_ERR_RMA_SHARED, "the window cannot be shared: {}", obstacle);
  }
  const Segment& own = segments_[comm_->rank()];
  private_memory_ = allocate_for_program(own.size, std::max(own.alignment, arch::kCacheLine));
  access_ = std::make_unique<MessageAccess>(*comm_, private_memory_);
}

void Window::close() {
  require_no_access();
  require_no_exposure();
  attributes.clear(handle());
  coll::barrier(*comm_);
  access_->close();
  access_.reset();
  if (private_memory_) free_for_program(private_memory_);
}

std::span<std::byte> Window::memory_of(int rank) const {
  std::byte* memory = access_->memory_of(rank);
  // Where segments are packed, even an empty one tells where the next begins.
  if (!memory || (segment(rank).size == 0 && segment(rank).alignment > 1)) return {};
  return {memory, static_cast<std::size_t>(segment(rank).size)};
}

const AttributeValue* Window::find_attribute(int keyval) {
  const auto predefined = [&](AttributeValue value) { return &(predefined_[keyval - MPI_WIN_BASE] = value); };
  switch (keyval) {
    case MPI_WIN_BASE: return predefined(AttributeValue::pointer(base()));
    case MPI_WIN_SIZE: return predefined(AttributeValue::integer(segment(comm_->rank()).size));
    case MPI_WIN_DISP_UNIT: return predefined(AttributeValue::integer(segment(comm_->rank()).disp_unit));
    case MPI_WIN_CREATE_FLAVOR: return predefined(AttributeValue::integer(flavor_));
    case MPI_WIN_MODEL: return predefined(AttributeValue::integer(MPI_WIN_UNIFIED));
    default: return attributes.find(handle(), keyval);
  }
}

void Window::bad_rank(int rank) const { error(MPI_ERR_RANK, "rank {} is not in a window of {}", rank, comm_->size()); }

void Window::admit_by_fence(int target) {
  if (!fence_open_) error(MPI_ERR_RMA_SYNC, "no fence, lock or MPI_Win_start gives access to rank {}", target);
  fence_used_ = true;
}

void Window::require_no_access(bool beside_locks) const {
  if (fence_used_) error(MPI_ERR_RMA_SYNC, "operations since the last fence need MPI_Win_fence first");
  if (started_) error(MPI_ERR_RMA_SYNC, "the epoch of MPI_Win_start needs MPI_Win_complete first");
  if (all_locked_) error(MPI_ERR_RMA_SYNC, "the epoch of MPI_Win_lock_all needs MPI_Win_unlock_all first");
  if (locks_ > 0 && !beside_locks) error(MPI_ERR_RMA_SYNC, "the epoch of MPI_Win_lock needs MPI_Win_unlock first");
}

void Window::require_no_exposure() const {
  if (posted_) error(MPI_ERR_RMA_SYNC, "the epoch of MPI_Win_post needs MPI_Win_wait first");
}

void Window::fence(int assertions) {
  fence_used_ = false;
  require_no_access();
  require_no_exposure();
  access_->fence();
  fence_open_ = (assertions & MPI_MODE_NOSUCCEED) == 0;
}

void Window::ranks_of(const Group& group, std::vector<int>& ranks) const {
  ranks.clear();
  for (int member = 0; member < group.size(); ++member) {
    ranks.push_back(comm_->group().rank_of(group.job_rank(member)));
    if (ranks.back() == MPI_UNDEFINED) error(MPI_ERR_GROUP, "rank {} of the group is not in the window", member);
  }
}

void Window::post(const Group& origins) {
  require_no_exposure();
  ranks_of(origins, origins_);
  posted_ = true;
  access_->post(origins_);
}

void Window::start(const Group& targets) {
  require_no_access();
  ranks_of(targets, targets_);
  started_ = true;
  for (const int target : targets_) grants_[target] = Grant::started;
  access_->start(targets_);
}

void Window::complete() {
  if (!started_) error(MPI_ERR_RMA_SYNC, "there is no epoch of MPI_Win_start to complete");
  access_->complete(targets_);
  for (const int target : targets_) grants_[target] = Grant::none;
  started_ = false;
}

bool Window::test() {
  if (!posted_) error(MPI_ERR_RMA_SYNC, "there is no epoch of MPI_Win_post to end");
  posted_ = !access_->end_exposure(origins_.size());
  return !posted_;
}

void Window::wait() {
  wait_until([&] { return test(); }, shared_ ? Woken::by_memory : Woken::by_message);
}

void Window::lock(int target, LockType type) {
  require_no_access(true);
  if (grants_[target] != Grant::none) error(MPI_ERR_RMA_SYNC, "rank {} is locked already", target);
  grants_[target] = static_cast<Grant>(type);
  ++locks_;
  fence_open_ = false;
  access_->lock(target, type);
}

void Window::unlock(int target) {
  if (grants_[target] > Grant::exclusive_lock) error(MPI_ERR_RMA_SYNC, "rank {} is not locked", target);
  access_->unlock(target, static_cast<LockType>(grants_[target]));
  grants_[target] = Grant::none;
  --locks_;
  keep_moving();
}

void Window::lock_all(LockType type) {
  require_no_access();
  all_locked_ = type;
  fence_open_ = false;
  access_->lock_all(type);
}

void Window::unlock_all() {
  if (!all_locked_) error(MPI_ERR_RMA_SYNC, "there is no epoch of MPI_Win_lock_all to end");
  access_->unlock_all(*all_locked_);
  all_locked_.reset();
  keep_moving();
}

void Window::flush_all(Completion completion) {
  require_lock();
  access_->flush_all(completion);
  keep_moving();
}

}  // namespace belay::mpi::rma
