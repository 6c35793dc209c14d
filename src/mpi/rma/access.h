// How a window's memory is reached: by loads and stores if all its ranks share it, else by messages. All ranks of a
// window use the same way, so atomic operations never meet from both. The caller has checked arguments and epochs.
#pragma once

#include <span>

#include "mpi/rma/fair_lock.h"
#include "mpi/rma/transfer.h"

namespace belay::mpi::rma {

// Where operations must be complete.
enum class Completion : std::uint8_t { at_origin, at_target };

class Access {
 public:
  virtual ~Access() = default;

  virtual void transfer(const Transfer& transfer) = 0;

  virtual void fence() = 0;

  virtual void post(std::span<const int> origins) = 0;
  virtual void start(std::span<const int> targets) = 0;
  virtual void complete(std::span<const int> targets) = 0;
  // If that many origins have completed, ends the exposure and returns true.
  virtual bool end_exposure(std::size_t origins) = 0;

  // LockType::none is for MPI_MODE_NOCHECK.
  virtual void lock(int target, LockType type) = 0;
  virtual void unlock(int target, LockType type) = 0;
  virtual void lock_all(LockType type) = 0;
  virtual void unlock_all(LockType type) = 0;
  virtual void flush(int target, Completion completion) = 0;
  virtual void flush_all(Completion completion) = 0;

  // After the barrier of MPI_Win_free.
  virtual void close() {}

  // Where a rank's memory is in this process; null if it is out of reach.
  virtual std::byte* memory_of(int rank) const = 0;
};

}  // namespace belay::mpi::rma
