// Steps of a collective call after which all ranks agree on whether it failed.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>

#include "mpi/comm/comm.h"
#include "mpi/core/error.h"

namespace belay::mpi {

// Remembers the first error of a rank that must still take part in the rest of the call.
class Verdict {
 public:
  // Does nothing after an error.
  template <class Step>
  void attempt(Step&& step) {
    try {
      if (!failure_) step();
    } catch (const Error& failure) {
      failure_.emplace(failure);
    }
  }

  // Waits for all ranks. If any failed, all throw: their own error, or else the lowest rank's. Otherwise returns the
  // greatest `value`.
  std::int64_t agree(Comm& comm, std::int64_t value = 0);

 private:
  std::optional<Error> failure_;
};

// Runs `step` in rank 0 after all ranks have arrived and before any leaves. All get its result, which is not negative,
// or its error.
std::int64_t in_first_rank(Comm& comm, const std::function<std::int64_t()>& step);

// Waits for all ranks, and throws MPI_ERR_NOT_SAME unless they gave one value.
void check_same(Comm& comm, std::int64_t value, const char* name);

}  // namespace belay::mpi
