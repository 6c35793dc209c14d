#include "mpi/p2p/requests.h"

#include "mpi/api.h"
#include "mpi/core/engine.h"

namespace belay::mpi {

void SendRequest::note_sent() {
  send_.number = engine.endpoint->last_number(send_.peer);
  send_.done = true;
}

void SendRequest::begin() {
  if (revocation_) [[unlikely]]
    revocation_.reset();
  const bool may_go_now = send_.peer != MPI_PROC_NULL && !send_.synchronous;
  if (!may_go_now || !engine.endpoint->send_now(send_.peer, send_.envelope, send_.buffer)) return begin_in_steps();
  note_sent();
  complete();
}

void SendRequest::begin_in_steps() { send_.peer == MPI_PROC_NULL ? complete() : start(send_); }

void SendRequest::cancel() {
  if (send_.peer == MPI_PROC_NULL || revocation_) return;
  if (state() == State::complete) reopen();
  revocation_ = std::make_unique<channel::Send>();
  revocation_->listener = this;
  engine.endpoint->revoke(send_, *revocation_);
}

void SendRequest::on_done(channel::Operation& /*operation*/) {
  if (revocation_) [[unlikely]] {
    if (!revocation_->done || !send_.done) return;
    outcome.cancelled = revocation_->cancelled;
  }
  complete();
}

ReceiveRequest::ReceiveRequest(int subject, const channel::Buffer& buffer, Datatype& type, channel::Inbound* claimed)
    : Request(subject),
      wanted_(claimed ? claimed->envelope : channel::Envelope{.source = MPI_PROC_NULL}),
      claimed_(claimed),
      type_(type_needed_by(buffer, type)) {
  receive_.buffer = buffer;
  receive_.listener = this;
}

void ReceiveRequest::begin() {
  receive_.envelope = wanted_;
  if (wanted_.source == MPI_PROC_NULL) [[unlikely]] {
    outcome = kFromNobody;
    return complete();
  }
  claimed_ ? engine.endpoint->start(receive_, *claimed_) : engine.endpoint->start(receive_);
}

void ReceiveRequest::cancel() {
  if (wanted_.source != MPI_PROC_NULL) mpi::cancel(receive_);
}

void ReceiveRequest::on_done(channel::Operation& /*operation*/) {
  outcome = outcome_of(receive_);
  if (receive_.truncated()) [[unlikely]]
    return complete_with_error(MPI_ERR_TRUNCATE, truncation_text(receive_));
  complete();
}

namespace {

class ExchangeRequest final : public Request, private channel::Listener {
 public:
  ExchangeRequest(const Outgoing& outgoing, const Incoming& incoming, bool replacing)
      : Request(outgoing.comm.name()), send_type_(outgoing.type), receive_type_(incoming.type) {
    outgoing.fill(send_);
    incoming.fill(receive_);
    if (replacing) send_.buffer = copy_.emplace(outgoing.buffer).buffer();
    send_.listener = receive_.listener = this;
  }

 private:
  void begin() override {
    send_.peer == MPI_PROC_NULL ? on_done(send_) : start(send_);
    receive_.envelope.source == MPI_PROC_NULL ? on_done(receive_) : start(receive_);
  }

  void on_done(channel::Operation& /*operation*/) override {
    if (--pending_ != 0) return;
    outcome = receive_.done ? outcome_of(receive_) : kFromNobody;
    receive_.truncated() ? complete_with_error(MPI_ERR_TRUNCATE, truncation_text(receive_)) : complete();
  }

  channel::Send send_;
  channel::Receive receive_;
  Ref<Datatype> send_type_;
  Ref<Datatype> receive_type_;
  std::optional<PackedCopy> copy_;
  int pending_ = 2;
};

[[gnu::noinline]] void launch_send(const Outgoing& outgoing, MPI_Request& handle) {
  auto* send = new SendRequest(outgoing, false);
  handle = send->publish_active();
  send->begin_in_steps();
}

}  // namespace

// A short message leaves before its request is made.
[[gnu::flatten]] void api::Isend(const void* buf, MPI_Count count, MPI_Datatype datatype, int dest, int tag,
                                 MPI_Comm comm, MPI_Request* request) {
  const Outgoing outgoing(buf, count, datatype, dest, tag, comm);
  MPI_Request& handle = required(request, "request");
  if (outgoing.to_nobody() || !engine.endpoint->send_now(outgoing.peer, outgoing.envelope, outgoing.buffer)) {
    return launch_send(Outgoing{outgoing}, handle);
  }
  auto* sent = new SendRequest(outgoing, false);
  sent->note_sent();
  handle = sent->publish_complete();
}

void api::Irsend(const void* buf, MPI_Count count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm,
                 MPI_Request* request) {
  Isend(buf, count, datatype, dest, tag, comm, request);
}

void api::Issend(const void* buf, MPI_Count count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm,
                 MPI_Request* request) {
  launch<SendRequest>(request, Outgoing(buf, count, datatype, dest, tag, comm), true);
}

[[gnu::flatten]] void api::Irecv(void* buf, MPI_Count count, MPI_Datatype datatype, int source, int tag, MPI_Comm comm,
                                 MPI_Request* request) {
  const Incoming incoming(buf, count, datatype, source, tag, comm);
  MPI_Request& handle = required(request, "request");
  auto* receive = new ReceiveRequest(incoming);
  handle = receive->publish_active();
  receive->begin();
}

void api::Isendrecv(const void* sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, int dest, int sendtag,
                    void* recvbuf, MPI_Count recvcount, MPI_Datatype recvtype, int source, int recvtag, MPI_Comm comm,
                    MPI_Request* request) {
  launch<ExchangeRequest>(request, Outgoing(sendbuf, sendcount, sendtype, dest, sendtag, comm),
                          Incoming(recvbuf, recvcount, recvtype, source, recvtag, comm), false);
}

void api::Isendrecv_replace(void* buf, MPI_Count count, MPI_Datatype datatype, int dest, int sendtag, int source,
                            int recvtag, MPI_Comm comm, MPI_Request* request) {
  launch<ExchangeRequest>(request, Outgoing(buf, count, datatype, dest, sendtag, comm),
                          Incoming(buf, count, datatype, source, recvtag, comm), true);
}

void api::Send_init(const void* buf, MPI_Count count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm,
                    MPI_Request* request) {
  persist<SendRequest>(request, Outgoing(buf, count, datatype, dest, tag, comm), false);
}

void api::Rsend_init(const void* buf, MPI_Count count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm,
                     MPI_Request* request) {
  Send_init(buf, count, datatype, dest, tag, comm, request);
}

void api::Ssend_init(const void* buf, MPI_Count count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm,
                     MPI_Request* request) {
  persist<SendRequest>(request, Outgoing(buf, count, datatype, dest, tag, comm), true);
}

void api::Recv_init(void* buf, MPI_Count count, MPI_Datatype datatype, int source, int tag, MPI_Comm comm,
                    MPI_Request* request) {
  persist<ReceiveRequest>(request, Incoming(buf, count, datatype, source, tag, comm));
}

}  // namespace belay::mpi
