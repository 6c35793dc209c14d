// The transport over a real MPI library, which runs as a guest. Its MPI_COMM_WORLD is the job, rank for rank.
//
// Frames travel in messages that are short enough for every library to send at once (outbox.h, wire_format.h, inbox.h),
// and long payloads on a communicator of their own (payloads.h). Any error from the library loses the guest, after
// which nothing moves.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/fd.h"
#include "guest/guest.h"
#include "transport/transport.h"

namespace belay::transport {

struct BackendSettings {
  std::string library;
  std::string stub;
  std::vector<std::string> environment;
  std::string litter_folder;
  bool switch_by_system_call = false;
  Fd pmi;  // the PMI-1 socket, if the library speaks that
  int rank = 0;
  int size = 1;
  bool spans_hosts = false;                  // the same in every rank
  int interrupt = -1;                        // the boot fails as soon as this descriptor is readable
  std::size_t piece = std::size_t{1} << 30;  // longer payloads go as several messages, since MPI counts in int
};

// Destroying it discards the guest, without MPI_Finalize. Peers may write into buffers that were being fetched until
// they have discarded theirs too.
class Backend : public Transport {
 public:
  // The library's name and version, as "MPICH 4.0.2".
  virtual const std::string& library() const = 0;

  // For lost_descriptor(), why_lost(), revoke() and forget().
  virtual guest::Guest& guest() = 0;
};

// Loads the library and initialises it, which waits for every rank of the job. Throws a Failure that names the cause.
std::unique_ptr<Backend> boot_backend(BackendSettings settings);

}  // namespace belay::transport
