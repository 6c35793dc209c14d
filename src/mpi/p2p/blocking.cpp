// Blocking sends and receives. Their operations live on the stack, and a short send needs none at all.
#include "mpi/api.h"
#include "mpi/core/engine.h"
#include "mpi/p2p/arguments.h"

namespace belay::mpi {
namespace {

[[gnu::noinline]] void send_and_wait(const Outgoing& outgoing, bool synchronous) {
  const Ref<Datatype> keep = type_needed_by(outgoing.buffer, outgoing.type);
  channel::Send send;
  outgoing.fill(send);
  send.synchronous = synchronous;
  start(send);
  wait(send);
}

[[gnu::always_inline]] inline bool sent_at_once(const Outgoing& outgoing) {
  return outgoing.to_nobody() || engine.endpoint->send_now(outgoing.peer, outgoing.envelope, outgoing.buffer);
}

// Runs `meanwhile` once the receive is posted.
template <class Action>
[[gnu::always_inline]] inline void receive_around(const Incoming& incoming, MPI_Status* status, Action&& meanwhile) {
  if (incoming.from_nobody()) [[unlikely]] {
    meanwhile();
    return kFromNobody.store(status);
  }
  const Ref<Datatype> keep = type_needed_by(incoming.buffer, incoming.type);
  channel::Receive receive;
  incoming.fill(receive);
  engine.endpoint->start(receive);
  meanwhile();
  wait(receive);
  outcome_of(receive).store(status);
  if (receive.truncated()) throw Error(MPI_ERR_TRUNCATE, truncation_text(receive));
}

}  // namespace

void api::Send(const void* buf, MPI_Count count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm) {
  const Outgoing outgoing(buf, count, datatype, dest, tag, comm);
  if (!sent_at_once(outgoing)) send_and_wait(Outgoing{outgoing}, false);
}

void api::Rsend(const void* buf, MPI_Count count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm) {
  Send(buf, count, datatype, dest, tag, comm);
}

void api::Ssend(const void* buf, MPI_Count count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm) {
  const Outgoing outgoing(buf, count, datatype, dest, tag, comm);
  if (!outgoing.to_nobody()) send_and_wait(outgoing, true);
}

void api::Recv(void* buf, MPI_Count count, MPI_Datatype datatype, int source, int tag, MPI_Comm comm,
               MPI_Status* status) {
  receive_around(Incoming(buf, count, datatype, source, tag, comm), status, [] {});
}

void api::Sendrecv(const void* sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, int dest, int sendtag,
                   void* recvbuf, MPI_Count recvcount, MPI_Datatype recvtype, int source, int recvtag, MPI_Comm comm,
                   MPI_Status* status) {
  const Outgoing outgoing(sendbuf, sendcount, sendtype, dest, sendtag, comm);
  const Incoming incoming(recvbuf, recvcount, recvtype, source, recvtag, comm);
  const bool sent = sent_at_once(outgoing);
  receive_around(incoming, status, [&] {
    if (!sent) send_and_wait(outgoing, false);
  });
}

void api::Sendrecv_replace(void* buf, MPI_Count count, MPI_Datatype datatype, int dest, int sendtag, int source,
                           int recvtag, MPI_Comm comm, MPI_Status* status) {
  Outgoing outgoing(buf, count, datatype, dest, sendtag, comm);
  const Incoming incoming(buf, count, datatype, source, recvtag, comm);
  std::optional<PackedCopy> copy;
  if (!sent_at_once(outgoing)) outgoing.buffer = copy.emplace(outgoing.buffer).buffer();
  receive_around(incoming, status, [&] {
    if (copy) send_and_wait(outgoing, false);
  });
}

}  // namespace belay::mpi
