// The synchronisation calls on windows.

#include "mpi/api.h"
#include "mpi/core/progress.h"
#include "mpi/rma/window.h"

namespace belay::mpi {
namespace {

using rma::Completion;
using rma::LockType;
using rma::Window;

void check_assertions(int given, int allowed) {
  if ((given & ~allowed) != 0) error(MPI_ERR_ASSERT, "this call does not take the assertion {:#x}", given & ~allowed);
}

LockType lock_to_take(LockType type, int assertions) {
  check_assertions(assertions, MPI_MODE_NOCHECK);
  return assertions == 0 ? type : LockType::none;
}

// False for MPI_PROC_NULL, with which the call does nothing.
bool names_a_target(const Window& window, int rank) {
  if (rank == MPI_PROC_NULL) return false;
  window.check_rank(rank);
  return true;
}

}  // namespace

void api::Win_fence(int assert, MPI_Win win) {
  Window& window = Window::from(win);
  check_assertions(assert, MPI_MODE_NOSTORE | MPI_MODE_NOPUT | MPI_MODE_NOPRECEDE | MPI_MODE_NOSUCCEED);
  window.fence(assert);
}

void api::Win_post(MPI_Group group, int assert, MPI_Win win) {
  Window& window = Window::from(win);
  check_assertions(assert, MPI_MODE_NOCHECK | MPI_MODE_NOSTORE | MPI_MODE_NOPUT);
  window.post(Group::from(group));
}

void api::Win_start(MPI_Group group, int assert, MPI_Win win) {
  Window& window = Window::from(win);
  check_assertions(assert, MPI_MODE_NOCHECK);
  window.start(Group::from(group));
}

void api::Win_complete(MPI_Win win) { Window::from(win).complete(); }

void api::Win_wait(MPI_Win win) { Window::from(win).wait(); }

void api::Win_test(MPI_Win win, int* flag) {
  Window& window = Window::from(win);
  int& ended = required(flag, "flag");
  if ((ended = window.test())) return;
  progress_once();
  ended = window.test();
}

void api::Win_lock(int lock_type, int rank, int assert, MPI_Win win) {
  Window& window = Window::from(win);
  if (lock_type != MPI_LOCK_SHARED && lock_type != MPI_LOCK_EXCLUSIVE)
    error(MPI_ERR_LOCKTYPE, "the lock type must be MPI_LOCK_SHARED or MPI_LOCK_EXCLUSIVE");
  const LockType type = lock_to_take(lock_type == MPI_LOCK_SHARED ? LockType::shared : LockType::exclusive, assert);
  if (names_a_target(window, rank)) window.lock(rank, type);
}

void api::Win_unlock(int rank, MPI_Win win) {
  Window& window = Window::from(win);
  if (names_a_target(window, rank)) window.unlock(rank);
}

void api::Win_lock_all(int assert, MPI_Win win) { Window::from(win).lock_all(lock_to_take(LockType::shared, assert)); }

void api::Win_unlock_all(MPI_Win win) { Window::from(win).unlock_all(); }

void api::Win_flush(int rank, MPI_Win win) {
  Window& window = Window::from(win);
  if (names_a_target(window, rank)) window.flush(rank, Completion::at_target);
}

void api::Win_flush_local(int rank, MPI_Win win) {
  Window& window = Window::from(win);
  if (names_a_target(window, rank)) window.flush(rank, Completion::at_origin);
}

void api::Win_flush_all(MPI_Win win) { Window::from(win).flush_all(Completion::at_target); }

void api::Win_flush_local_all(MPI_Win win) { Window::from(win).flush_all(Completion::at_origin); }

void api::Win_sync(MPI_Win win) {
  Window::from(win).keep_moving();
  std::atomic_thread_fence(std::memory_order_seq_cst);
}

}  // namespace belay::mpi
