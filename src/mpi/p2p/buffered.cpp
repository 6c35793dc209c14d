// Buffered sends. The attached buffer only sets how much may be pending: the copies live in the library's own memory,
// so that no pattern of sends can fragment it.
#include "mpi/api.h"
#include "mpi/core/engine.h"
#include "mpi/env/session.h"
#include "mpi/p2p/requests.h"

namespace belay::mpi {
namespace {

class SendBuffer final : public Extension {
 public:
  SendBuffer(void* address, MPI_Count size) : address_(address), size_(size) {}

  void send(const Outgoing& outgoing);
  void flush() {
    wait_until([this, until = next_order_] { return flushed_up_to(until); });
  }
  MPI_Request start_flush(int subject);
  void on_free() override { flush(); }

  void* address() const { return address_; }
  MPI_Count size() const { return automatic() ? 0 : size_; }

 private:
  struct Message;
  class Flush;

  bool automatic() const { return address_ == MPI_BUFFER_AUTOMATIC; }
  bool has_room(std::size_t bytes) const { return automatic() || used_ + bytes <= static_cast<std::size_t>(size_); }
  bool flushed_up_to(std::uint64_t order) const;
  void complete_flushes();

  void* address_;
  MPI_Count size_;
  std::size_t used_ = 0;
  std::uint64_t next_order_ = 0;
  List<Message> messages_;
  std::deque<Flush*> flushes_;
};

struct SendBuffer::Message final : Link, channel::Listener {
  Message(SendBuffer& owner, const Outgoing& outgoing)
      : owner(owner), order(owner.next_order_++), copy(outgoing.buffer) {
    outgoing.fill(send);
    send.buffer = copy.buffer();
    send.listener = this;
  }

  void on_done(channel::Operation& /*operation*/) override {
    unlink();
    owner.used_ -= send.buffer.bytes;
    owner.complete_flushes();
    delete this;
  }

  SendBuffer& owner;
  std::uint64_t order;
  PackedCopy copy;
  channel::Send send;
};

// A request that needs nothing done, or that another completes.
class PassiveRequest : public Request {
 public:
  PassiveRequest(int subject, bool complete) : Request(subject), complete_(complete) {}

 private:
  void begin() override {
    if (complete_) complete();
  }

  bool complete_;
};

class SendBuffer::Flush final : public PassiveRequest {
 public:
  Flush(int subject, std::uint64_t until) : PassiveRequest(subject, false), until(until) {}

  std::uint64_t until;
};

bool SendBuffer::flushed_up_to(std::uint64_t order) const {
  return messages_.empty() || messages_.front().order >= order;
}

void SendBuffer::complete_flushes() {
  for (; !flushes_.empty() && flushed_up_to(flushes_.front()->until); flushes_.pop_front())
    flushes_.front()->complete();
}

MPI_Request SendBuffer::start_flush(int subject) {
  const MPI_Request handle = flushes_.emplace_back(new Flush(subject, next_order_))->launch();
  complete_flushes();
  return handle;
}

void SendBuffer::send(const Outgoing& outgoing) {
  const std::size_t bytes = outgoing.buffer.bytes;
  while (!has_room(bytes) && progress()) {
  }
  if (!has_room(bytes)) {
    error(MPI_ERR_BUFFER,
          "the message has {} bytes, but the attached buffer has {} of its {} free; attach a larger one", bytes,
          size_ - used_, size_);
  }
  if (send_now(outgoing.peer, outgoing.envelope, outgoing.buffer)) return;
  auto* message = new Message(*this, outgoing);
  used_ += bytes;
  messages_.push_back(*message);
  start(message->send);
}

using BufferSlot = std::unique_ptr<Extension>;

BufferSlot& process_buffer() {
  static auto* slot = new BufferSlot;
  return *slot;
}

SendBuffer* buffer_in(const BufferSlot& slot) { return static_cast<SendBuffer*>(slot.get()); }

void send_buffered(const Outgoing& outgoing) {
  if (outgoing.to_nobody()) return;
  const Session* session =
      Session::find(reinterpret_cast<MPI_Session>(static_cast<std::uintptr_t>(outgoing.comm.session())));
  SendBuffer* buffer = buffer_in(outgoing.comm.send_buffer);
  if (!buffer && session) buffer = buffer_in(session->send_buffer);
  if (!buffer) buffer = buffer_in(process_buffer());
  if (!buffer) error(MPI_ERR_BUFFER, "no buffer is attached; call MPI_Buffer_attach first");
  buffer->send(outgoing);
}

class PersistentBufferedSend final : public Request {
 public:
  explicit PersistentBufferedSend(const Outgoing& outgoing)
      : Request(outgoing.comm.name()), outgoing_(outgoing), comm_(outgoing.comm), type_(outgoing.type) {}

 private:
  void begin() override {
    try {
      send_buffered(outgoing_);
    } catch (const Error& failure) {
      return complete_with_error(failure.code, failure.what());
    }
    complete();
  }

  Outgoing outgoing_;
  Ref<Comm> comm_;
  Ref<Datatype> type_;
};

void attach_buffer(BufferSlot& slot, void* address, MPI_Count size) {
  if (slot) error(MPI_ERR_BUFFER, "a buffer is attached already; detach it first");
  if (address != MPI_BUFFER_AUTOMATIC && size < 0) error(MPI_ERR_ARG, "the size is {}, but must not be negative", size);
  if (!address && size > 0) error(MPI_ERR_BUFFER, "the buffer is a null pointer");
  slot = std::make_unique<SendBuffer>(address, size);
}

void detach_buffer(BufferSlot& slot, void* address, MPI_Count* size) {
  void*& address_out = required(static_cast<void**>(address), "buffer_addr");
  MPI_Count& size_out = required(size, "size");
  const BufferSlot detached = std::move(slot);
  SendBuffer* buffer = buffer_in(detached);
  if (buffer) buffer->flush();
  address_out = buffer ? buffer->address() : nullptr;
  size_out = buffer ? buffer->size() : 0;
}

void flush_buffer(const BufferSlot& slot) {
  if (slot) buffer_in(slot)->flush();
}

void start_buffer_flush(const BufferSlot& slot, int subject, MPI_Request* request) {
  if (!slot) return launch<PassiveRequest>(request, subject, true);
  MPI_Request& handle = required(request, "request");
  handle = buffer_in(slot)->start_flush(subject);
}

}  // namespace

void api::Bsend(const void* buf, MPI_Count count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm) {
  send_buffered(Outgoing(buf, count, datatype, dest, tag, comm));
}

void api::Ibsend(const void* buf, MPI_Count count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm,
                 MPI_Request* request) {
  required(request, "request");
  Bsend(buf, count, datatype, dest, tag, comm);
  launch<PassiveRequest>(request, Comm::from(comm).name(), true);
}

void api::Bsend_init(const void* buf, MPI_Count count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm,
                     MPI_Request* request) {
  persist<PersistentBufferedSend>(request, Outgoing(buf, count, datatype, dest, tag, comm));
}

void api::Buffer_attach(void* buffer, MPI_Count size) { attach_buffer(process_buffer(), buffer, size); }
void api::Buffer_detach(void* buffer_addr, MPI_Count* size) { detach_buffer(process_buffer(), buffer_addr, size); }
void api::Buffer_flush() { flush_buffer(process_buffer()); }
void api::Buffer_iflush(MPI_Request* request) { start_buffer_flush(process_buffer(), 0, request); }

void api::Comm_attach_buffer(MPI_Comm comm, void* buffer, MPI_Count size) {
  attach_buffer(Comm::from(comm).send_buffer, buffer, size);
}
void api::Comm_detach_buffer(MPI_Comm comm, void* buffer_addr, MPI_Count* size) {
  detach_buffer(Comm::from(comm).send_buffer, buffer_addr, size);
}
void api::Comm_flush_buffer(MPI_Comm comm) { flush_buffer(Comm::from(comm).send_buffer); }
void api::Comm_iflush_buffer(MPI_Comm comm, MPI_Request* request) {
  const Comm& owner = Comm::from(comm);
  start_buffer_flush(owner.send_buffer, owner.name(), request);
}

void api::Session_attach_buffer(MPI_Session session, void* buffer, MPI_Count size) {
  attach_buffer(Session::from(session).send_buffer, buffer, size);
}
void api::Session_detach_buffer(MPI_Session session, void* buffer_addr, MPI_Count* size) {
  detach_buffer(Session::from(session).send_buffer, buffer_addr, size);
}
void api::Session_flush_buffer(MPI_Session session) { flush_buffer(Session::from(session).send_buffer); }
void api::Session_iflush_buffer(MPI_Session session, MPI_Request* request) {
  const Session& owner = Session::from(session);
  start_buffer_flush(owner.send_buffer, owner.name(), request);
}

}  // namespace belay::mpi
