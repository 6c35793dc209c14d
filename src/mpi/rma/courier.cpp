#include "mpi/rma/courier.h"

#include <algorithm>

#include "base/pool.h"

namespace belay::mpi::rma {

// A send or receive that outlives the call that started it. It deletes itself.
template <class Operation>
class Courier::Parcel final : public channel::Listener, public Pooled<Parcel<Operation>> {
 public:
  Parcel(Courier& courier, int peer, const channel::Envelope& envelope, Awaiting awaiting)
      : courier_(courier), peer_(peer), pieces_(awaiting.pieces), request_(awaiting.request) {
    operation_.envelope = envelope;
    operation_.listener = this;
    if constexpr (std::is_same_v<Operation, channel::Send>) operation_.peer = courier.comm_.job_rank_of_peer(peer);
    ++courier_.parcels_;
    ++pieces_;
    if (request_) request_->add_part();
  }

  void carry(const channel::Buffer& buffer, const Datatype* type) {
    operation_.buffer = buffer;
    type_ = type;
    mpi::start(operation_);
  }
  void carry(std::vector<std::byte> bytes) {
    bytes_ = std::move(bytes);
    carry(channel::Buffer::of(bytes_.data(), bytes_.size()), nullptr);
  }

 private:
  void on_done(channel::Operation& /*operation*/) override {
    --courier_.parcels_;
    --pieces_;
    if (request_) request_->finish_part();
    courier_.resume(peer_);
    delete this;
  }

  Courier& courier_;
  int peer_;
  int& pieces_;
  Ref<TransferRequest> request_;
  Ref<const Datatype> type_;
  std::vector<std::byte> bytes_;
  Operation operation_;
};

Courier::Courier(Comm& comm, StreamReader& records, StreamReader& answers)
    : comm_(comm), records_(records), answers_(answers), peers_(comm.size()) {
  if (comm.size() > 1) listen();
}

void Courier::listen() {
  inbox_.buffer = channel::Buffer::of(inbox_room_, sizeof inbox_room_);
  inbox_.envelope = {comm_.context(), channel::kAnyTag, channel::kAnySource};
  inbox_.listener = this;
  mpi::start(inbox_);
}

void Courier::close() {
  wait_until([&] { return parcels_ == 0; });
  if (comm_.size() > 1) cancel(inbox_);
}

void Courier::list(int peer) {
  if (std::exchange(peers_[peer].listed, true)) return;
  due_.push_back(peer);
  wake();
}

std::byte* Courier::append(int peer, Stream stream, std::size_t bytes) {
  Outbox& outbox = peers_[peer].outboxes[static_cast<int>(stream)];
  // Answers are pushed as soon as the records that ask for them have been read.
  if (outbox.used == 0 && stream == Stream::records) list(peer);
  if (outbox.used + bytes > outbox.room.size()) outbox.room.resize(2 * (outbox.used + bytes));
  return outbox.room.data() + std::exchange(outbox.used, outbox.used + bytes);
}

void Courier::push_if_full(int peer, Stream stream) {
  if (peers_[peer].outboxes[static_cast<int>(stream)].used + kInlineBytes >= kMessageBytes) push(peer, stream);
}

void Courier::push(int peer, Stream stream) {
  Outbox& outbox = peers_[peer].outboxes[static_cast<int>(stream)];
  if (outbox.used == 0) return;
  std::span<const std::byte> rest(outbox.room.data(), std::exchange(outbox.used, 0));
  if (peer == comm_.rank()) return deliver(peer, stream, rest);
  const channel::Envelope envelope{comm_.context(), static_cast<int>(stream), comm_.rank()};
  while (!rest.empty()) {
    const std::span<const std::byte> piece = rest.first(std::min(rest.size(), kMessageBytes));
    if (!send_now(comm_.job_rank_of_peer(peer), envelope, channel::Buffer::of(piece.data(), piece.size())))
      (new Parcel<channel::Send>(*this, peer, envelope, {copies_}))->carry({piece.begin(), piece.end()});
    rest = rest.subspan(piece.size());
  }
}

void Courier::resume(int peer) {
  Peer& state = peers_[peer];
  state.resumed = true;
  list(peer);
}

void Courier::deliver(int peer, Stream stream, std::span<const std::byte> bytes) {
  if (stream == Stream::answers) {
    answers_.read(peer, bytes);
    return;
  }
  Peer& state = peers_[peer];
  const bool behind = !state.unread.empty();
  if (!behind) bytes = bytes.subspan(records_.read(peer, bytes));
  if (!bytes.empty()) state.unread.insert(state.unread.end(), bytes.begin(), bytes.end());
  if (behind) read_unread(peer);
  push(peer, Stream::answers);
}

void Courier::read_unread(int peer) {
  Peer& state = peers_[peer];
  state.unread_from += records_.read(peer, std::span(state.unread).subspan(state.unread_from));
  // Dropping the front only once it is the greater part keeps a long backlog linear.
  if (2 * state.unread_from < state.unread.size()) return;
  state.unread.erase(state.unread.begin(), state.unread.begin() + std::exchange(state.unread_from, 0));
}

void Courier::run() {
  for (; inbox_.done; listen())
    deliver(inbox_.envelope.source, static_cast<Stream>(inbox_.envelope.tag), {inbox_room_, inbox_.message_bytes});
  while (!due_.empty()) {
    const int peer = due_.back();
    due_.pop_back();
    Peer& state = peers_[peer];
    state.listed = false;
    if (std::exchange(state.resumed, false) && !state.unread.empty()) deliver(peer, Stream::records, {});
    push(peer, Stream::records);
  }
}

channel::Envelope Courier::bulk_envelope(Bulk tag, int source) const {
  return {comm_.context() + kSetupContext, static_cast<int>(tag), source};
}

void Courier::send(int peer, Bulk tag, const channel::Buffer& buffer, Awaiting awaiting) {
  (new Parcel<channel::Send>(*this, peer, bulk_envelope(tag, comm_.rank()), awaiting))->carry(buffer, type_of(buffer));
}

void Courier::send(int peer, Bulk tag, std::vector<std::byte> bytes, Awaiting awaiting) {
  (new Parcel<channel::Send>(*this, peer, bulk_envelope(tag, comm_.rank()), awaiting))->carry(std::move(bytes));
}

void Courier::receive(int peer, Bulk tag, const channel::Buffer& buffer, const Datatype* type, Awaiting awaiting) {
  (new Parcel<channel::Receive>(*this, peer, bulk_envelope(tag, peer), awaiting))->carry(buffer, type);
}

}  // namespace belay::mpi::rma
