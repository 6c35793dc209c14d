#include "mpi/comm/comm.h"

#include <unordered_map>
#include <unordered_set>

#include "mpi/comm/context.h"
#include "mpi/core/error.h"

namespace belay::mpi {
namespace {

struct ContextBook {
  std::unordered_set<std::uint64_t> live;
  std::unordered_map<std::uint64_t, std::uint64_t> uses_of_identity;
};

ContextBook& context_book() {
  static constinit ContextBook* book = nullptr;
  if (!book) book = new ContextBook;
  return *book;
}

}  // namespace

std::uint64_t next_context_for(std::uint64_t identity) {
  return mix_context(identity, context_book().uses_of_identity[identity]++);
}

Comm::Comm(std::uint64_t context, Ref<Group> group, Ref<Group> remote)
    : context_(context),
      rank_(group->rank()),
      size_(group->size()),
      group_(std::move(group)),
      remote_(std::move(remote)) {
  peers_ = peers().map();
  peer_count_ = peers().size();
  if (!context_book().live.insert(context).second)
    error(MPI_ERR_INTERN, "the new communicator's context clashes with a live one's; make it again");
}

Comm::~Comm() { context_book().live.erase(context_); }

Comm& Comm::local() {
  if (!remote_) return *this;
  if (!local_) local_ = make<Comm>(mix_context(context_, "local"), group_);
  return *local_;
}

std::uint64_t Comm::next_context() { return mix_context(context_, ++children_); }

void Comm::free() {
  const Ref<Comm> keep(this);
  attributes.clear(handle());
  if (send_buffer) send_buffer->on_free();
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
