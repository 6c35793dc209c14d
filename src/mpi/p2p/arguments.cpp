#include "mpi/p2p/arguments.h"

namespace belay::mpi {

void bad_peer(const char* role, int rank, const Comm& comm) {
  error(MPI_ERR_RANK, "the {} is {}, but the communicator has ranks 0 to {}", role, rank, comm.peer_count() - 1);
}

void bad_tag(int tag) { error(MPI_ERR_TAG, "the tag is {}, but tags are not negative", tag); }

std::string truncation_text(const channel::Receive& receive) {
  return fmt::format("the message from rank {} with tag {} has {} bytes, but the buffer holds only {}",
                     receive.envelope.source, receive.envelope.tag, receive.message_bytes, receive.buffer.bytes);
}

}  // namespace belay::mpi
