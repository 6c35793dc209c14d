// MPI_Status. Its private part holds a 64-bit count of bytes, then the cancelled flag.
#pragma once

#include <mpi.h>

#include <cstdint>
#include <cstring>

namespace belay::mpi {

inline std::int64_t status_bytes(const MPI_Status& status) {
  std::int64_t bytes = 0;
  std::memcpy(&bytes, &status.MPI_internal[0], sizeof bytes);
  return bytes;
}

inline void set_status_bytes(MPI_Status& status, std::int64_t bytes) {
  std::memcpy(&status.MPI_internal[0], &bytes, sizeof bytes);
}

inline bool status_cancelled(const MPI_Status& status) { return status.MPI_internal[2] != 0; }
inline void set_status_cancelled(MPI_Status& status, bool cancelled) { status.MPI_internal[2] = cancelled ? 1 : 0; }

// What a finished operation reports. The default is the standard's empty status.
struct Outcome {
  int source = MPI_ANY_SOURCE;
  int tag = MPI_ANY_TAG;
  std::int64_t bytes = 0;
  bool cancelled = false;

  // Leaves MPI_ERROR alone, as the standard wants of all but the calls that finish many requests.
  void store(MPI_Status* status) const {
    if (status == MPI_STATUS_IGNORE) return;
    status->MPI_SOURCE = source;
    status->MPI_TAG = tag;
    set_status_bytes(*status, bytes);
    set_status_cancelled(*status, cancelled);
  }
};

}  // namespace belay::mpi
