#include "mpi/comm/comm.h"

#include "mpi/comm/context.h"
#include "mpi/core/error.h"

namespace belay::mpi {

Comm::Comm(std::uint64_t context, Ref<Group> group, Ref<Group> remote)
    : context_(context),
      rank_(group->rank()),
      size_(group->size()),
      group_(std::move(group)),
      remote_(std::move(remote)) {
  peers_ = peers().map();
  peer_count_ = peers().size();
  claim_context(context);
}

Comm::~Comm() { release_context(context_); }

Comm& Comm::local() {
  if (!remote_) return *this;
  if (!local_) local_ = make<Comm>(mix_context(context_, "local"), group_);
  return *local_;
}

std::uint64_t Comm::next_context() { return mix_context(context_, ++children_); }

void Comm::free() {
  const Ref<Comm> keep(this);
  attributes.clear(handle());
  if (const auto detached = std::move(send_buffer)) detached->on_free();
  if (collectives) collectives->on_free();
  withdraw();
}

Comm& intracommunicator(MPI_Comm handle) {
  Comm& comm = Comm::from(handle);
  if (comm.inter()) error(MPI_ERR_COMM, "this call does not take an intercommunicator");
  return comm;
}

Comm& intercommunicator(MPI_Comm handle) {
  Comm& comm = Comm::from(handle);
  if (!comm.inter()) error(MPI_ERR_COMM, "this call takes only an intercommunicator");
  return comm;
}

}  // namespace belay::mpi
