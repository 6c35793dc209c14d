// The requests of nonblocking and persistent sends and receives.
#pragma once

#include "base/pool.h"
#include "channel/matcher.h"
#include "mpi/core/request.h"
#include "mpi/p2p/arguments.h"

namespace belay::mpi {

// Make a request of type T for the program, and start it or leave that to MPI_Start.
template <class T, class... Args>
[[gnu::always_inline]] inline void launch(MPI_Request* request, Args&&... arguments) {
  MPI_Request& handle = required(request, "request");
  handle = (new T(std::forward<Args>(arguments)...))->launch();
}
template <class T, class... Args>
void persist(MPI_Request* request, Args&&... arguments) {
  MPI_Request& handle = required(request, "request");
  handle = (new T(std::forward<Args>(arguments)...))->persist();
}

class SendRequest final : public Request, private channel::Listener, public Pooled<SendRequest> {
 public:
  SendRequest(const Outgoing& outgoing, bool synchronous)
      : Request(outgoing.comm.name()), type_(type_needed_by(outgoing.buffer, outgoing.type)) {
    outgoing.fill(send_);
    send_.synchronous = synchronous;
    send_.listener = this;
  }

  // For one whose message has just left by send_now().
  void note_sent();
  // begin(), for one that send_now() has declined.
  void begin_in_steps();
  void cancel() override;
  const channel::Send& operation() const { return send_; }

 private:
  void begin() override;
  void on_done(channel::Operation& operation) override;

  channel::Send send_;
  Ref<Datatype> type_;
  std::unique_ptr<channel::Send> revocation_;
};

class ReceiveRequest final : public Request, private channel::Listener, public Pooled<ReceiveRequest> {
 public:
  explicit ReceiveRequest(const Incoming& incoming)
      : Request(incoming.comm.name()),
        wanted_(incoming.envelope),
        type_(type_needed_by(incoming.buffer, incoming.type)) {
    incoming.fill(receive_);
    receive_.listener = this;
  }
  // Of a message that a probe has claimed, or of MPI_MESSAGE_NO_PROC if that is null.
  ReceiveRequest(int subject, const channel::Buffer& buffer, Datatype& type, channel::Inbound* claimed);

  void begin() override;
  void cancel() override;
  const channel::Receive& operation() const { return receive_; }

 private:
  void on_done(channel::Operation& operation) override;

  channel::Receive receive_;
  channel::Envelope wanted_;
  channel::Inbound* claimed_ = nullptr;
  Ref<Datatype> type_;
};

}  // namespace belay::mpi
