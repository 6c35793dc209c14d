// Probes, and the receives of messages that a probe has claimed.
#include "mpi/api.h"
#include "mpi/core/engine.h"
#include "mpi/core/waits.h"
#include "mpi/p2p/requests.h"

namespace belay::mpi {
namespace {

class ClaimedMessage final : public Handled<ClaimedMessage, MPI_Message, Kind::message> {
 public:
  ClaimedMessage(channel::Inbound& inbound, int subject) : inbound(inbound), subject(subject) {}

  channel::Inbound& inbound;
  int subject;
};

channel::Inbound* look_for(channel::Envelope wanted, Patience patience) {
  channel::Inbound* found = nullptr;
  const auto from = [&](std::uint64_t source) {
    found = engine.endpoint->peek({wanted.context, wanted.tag, static_cast<int>(source)});
    return found != nullptr;
  };
  if (wanted.source != MPI_ANY_SOURCE)
    return test_or_wait(patience, [&] { return from(wanted.source); }) ? found : nullptr;
  const auto any = [&] {
    return from(MPI_ANY_SOURCE) ? std::optional<std::uint64_t>(found->envelope.source) : std::nullopt;
  };
  return choose(channel::Choice::probe, patience, any, from) ? found : nullptr;
}

// Claims the message if `message` is given. Returns whether there was one.
bool probe(int source, int tag, MPI_Comm handle, Patience patience, MPI_Message* message, MPI_Status* status) {
  const Comm& comm = Comm::from(handle);
  const int subject = comm.name();
  const channel::Envelope wanted = wanted_envelope(source, tag, comm);
  if (source == MPI_PROC_NULL) {
    if (message) *message = MPI_MESSAGE_NO_PROC;
    kFromNobody.store(status);
    return true;
  }
  if (patience == Patience::wait) long_waits.probed = wanted;
  channel::Inbound* found = look_for(wanted, patience);
  if (message) *message = found ? (new ClaimedMessage(*found, subject))->publish() : MPI_MESSAGE_NULL;
  if (!found) return false;
  if (message) engine.endpoint->claim(*found);
  Outcome{found->envelope.source, found->envelope.tag, static_cast<std::int64_t>(found->bytes)}.store(status);
  return true;
}

Ref<ReceiveRequest> receive_claimed(void* buf, MPI_Count count, MPI_Datatype datatype, MPI_Message* message) {
  MPI_Message& handle = required(message, "message");
  ClaimedMessage* claimed = handle == MPI_MESSAGE_NO_PROC ? nullptr : &ClaimedMessage::from(handle);
  Datatype& type = type_of_message(datatype, count);
  auto request = make<ReceiveRequest>(claimed ? claimed->subject : 0, checked_buffer(buf, count, type), type,
                                      claimed ? &claimed->inbound : nullptr);
  if (claimed) claimed->withdraw();
  handle = MPI_MESSAGE_NULL;
  return request;
}

}  // namespace

void api::Probe(int source, int tag, MPI_Comm comm, MPI_Status* status) {
  probe(source, tag, comm, Patience::wait, nullptr, status);
}

void api::Iprobe(int source, int tag, MPI_Comm comm, int* flag, MPI_Status* status) {
  int& found = required(flag, "flag");
  found = probe(source, tag, comm, Patience::test, nullptr, status);
}

void api::Mprobe(int source, int tag, MPI_Comm comm, MPI_Message* message, MPI_Status* status) {
  probe(source, tag, comm, Patience::wait, &required(message, "message"), status);
}

void api::Improbe(int source, int tag, MPI_Comm comm, int* flag, MPI_Message* message, MPI_Status* status) {
  int& found = required(flag, "flag");
  found = probe(source, tag, comm, Patience::test, &required(message, "message"), status);
}

void api::Mrecv(void* buf, MPI_Count count, MPI_Datatype datatype, MPI_Message* message, MPI_Status* status) {
  const Ref<ReceiveRequest> request = receive_claimed(buf, count, datatype, message);
  request->activate();
  finish(*request, status);
}

void api::Imrecv(void* buf, MPI_Count count, MPI_Datatype datatype, MPI_Message* message, MPI_Request* request) {
  MPI_Request& handle = required(request, "request");
  handle = receive_claimed(buf, count, datatype, message)->launch();
}

}  // namespace belay::mpi
