// The receiving half of the endpoint.
#include <algorithm>

#include "base/error.h"
#include "channel/endpoint.h"

namespace belay::channel {
namespace {

void hold_payload(Inbound& message) {
  if (message.held) return;
  // A long block begins just past the start of a page, where the kernel's copy meets the trap of arch::copy_bytes().
  const std::size_t lead = message.bytes > 16 << 10 ? 2096 : 0;
  if (message.bytes > message.small.size())
    message.large = std::make_unique_for_overwrite<std::byte[]>(lead + message.bytes);
  message.held = message.large ? message.large.get() + lead : message.small.data();
}

// Whether the payload can be put in place as one run of bytes.
bool fits_directly(const Inbound& message) { return !message.receive->buffer.layout && !message.receive->truncated(); }

[[gnu::always_inline]] inline void write_cut(const Buffer& buffer, std::size_t offset, const std::byte* piece,
                                             std::size_t bytes) {
  if (offset < buffer.bytes) buffer.write(offset, piece, std::min(bytes, buffer.bytes - offset));
}

}  // namespace

Inbound& Endpoint::new_inbound(const Peer& from, Number number, const Envelope& envelope, std::size_t bytes) {
  Inbound& message = spare_inbounds_.empty() ? *new Inbound : spare_inbounds_.pop_front();
  message.envelope = envelope;
  message.peer = from.rank;
  message.number = number;
  message.bytes = bytes;
  message.received = 0;
  message.synchronous = false;
  message.receive = nullptr;
  message.held = nullptr;
  return message;
}

void Endpoint::recycle(Inbound& message) {
  if (message.early) [[unlikely]]
    forget_early(message);
  message.large.reset();
  spare_inbounds_.push_front(message);
}

// A rank cannot outrun itself, so for its own messages a pause could only end in a deadlock.
void Endpoint::note_early(Peer& from, Inbound& message) {
  if (from.rank == rank_ || std::exchange(message.early, true)) return;
  early_bytes_ += message.bytes;
  if (early_bytes_ < early_bytes_limit_) return;
  pausing_ = true;
  tell_pace(from, true);
}

[[gnu::noinline]] void Endpoint::forget_early(Inbound& message) {
  message.early = false;
  early_bytes_ -= message.bytes;
  if (early_bytes_ > early_bytes_limit_ / 2 || !std::exchange(pausing_, false)) return;
  for (Peer* known : known_peers_) tell_pace(*known, false);
}

void Endpoint::tell_pace(Peer& to, bool pause) {
  if (std::exchange(to.told_to_pause, pause) == pause) return;
  const Header pace{FrameKind::pace, static_cast<std::uint8_t>(pause ? kPause : 0)};
  tell(to, &pace, sizeof pace);
}

[[gnu::always_inline]] inline void Endpoint::note_match(Receive& receive, const Envelope& envelope, std::size_t bytes) {
  if (logging_ && receive.visible) [[unlikely]] {
    if (receive.envelope.source == kAnySource) events_.record_match(receive.ordinal, envelope.source);
    events_.settle(receive.ordinal);
  }
  receive.envelope = envelope;
  receive.message_bytes = bytes;
  ++statistics_.messages_received;
}

void Endpoint::on_frame(int rank, const std::byte* frame, std::size_t bytes) {
  const auto header = load_frame<Header>(frame);
  // The usual case, a short message that is expected, needs nothing of the peer's record.
  if (header.kind == FrameKind::whole && header.flags == 0 && !quiesced_ && !logging_) [[likely]] {
    const auto envelope = load_frame<EnvelopeFrame>(frame).envelope;
    if (Receive* receive = matcher_.take_receive(envelope)) [[likely]] {
      note_match(*receive, envelope, bytes - sizeof(EnvelopeFrame));
      write_cut(receive->buffer, 0, frame + sizeof(EnvelopeFrame), receive->message_bytes);
      expects_more = matcher_.receive_count();
      return finish(*receive);
    }
  }
  if (header.kind == FrameKind::flush || header.kind == FrameKind::flushed)
    return on_flush_frame(peer(rank), frame, bytes);
  quiesced_ ? keep_for_later(rank, frame, bytes) : dispatch(peer(rank), frame, bytes);
}

void Endpoint::on_whole(Peer& from, const std::byte* frame, std::size_t bytes) {
  const auto [header, envelope] = load_frame<EnvelopeFrame>(frame);
  const std::byte* payload = frame + sizeof(EnvelopeFrame);
  const std::size_t length = bytes - sizeof(EnvelopeFrame);
  if (from.stream) [[unlikely]] {
    // It may have begun over a transport with shorter frames.
    if (Inbound* begun = arriving_.front(transit_key(from.rank, header.number))) {
      on_begin(from, {{FrameKind::begin, kPushed, 0, header.number}, envelope, length});
      return take_piece(from, *begun, payload, length);
    }
    note_had(from, header.number, envelope, payload, length);
  }

  if (Receive* receive = matcher_.take_receive(envelope)) [[likely]] {
    note_match(*receive, envelope, length);
    write_cut(receive->buffer, 0, payload, length);
    if (!(header.flags & kSynchronous)) [[likely]]
      return finish(*receive);
    const Header done{FrameKind::done, 0, 0, header.number};
    return tell(from, &done, sizeof done, receive);
  }
  Inbound& message = new_inbound(from, header.number, envelope, length);
  message.payload = Inbound::Payload::whole;
  message.synchronous = header.flags & kSynchronous;
  hold_payload(message);
  Buffer::of(message.held, length).write(0, payload, length);
  matcher_.add(message);
}

void Endpoint::on_begin(Peer& from, const BeginFrame& frame) {
  Inbound* message = arriving_.front(transit_key(from.rank, frame.header.number));
  if (!message) {
    message = &new_inbound(from, frame.header.number, frame.envelope, frame.bytes);
    arriving_.push(*message);
    message->receive = matcher_.take_receive(frame.envelope);
    if (message->receive) {
      note_match(*message->receive, frame.envelope, frame.bytes);
    } else {
      matcher_.add(*message);
    }
  } else if (message->envelope != frame.envelope || message->bytes != frame.bytes) {
    return diverge(fmt::format("rank {} did not repeat a message that it had begun to send", from.rank));
  }
  if (frame.header.kind == FrameKind::begin) message->synchronous = frame.header.flags & kWantsDone;
  message->ticket = frame.ticket;
  message->ticket_epoch = frame.ticket_epoch;
  if (frame.header.flags & kPushed) {
    if (!message->receive) note_early(from, *message);
    return expect_frames(from, *message);
  }
  message->payload = Inbound::Payload::waiting;
  if (message->receive) obtain(from, *message);
}

void Endpoint::start(Receive& receive, Inbound& claimed) {
  receive.done = receive.cancelled = false;
  note_match(receive, claimed.envelope, claimed.bytes);
  claimed.receive = &receive;
  if (claimed.payload == Inbound::Payload::whole) return deliver(claimed);
  if (claimed.payload == Inbound::Payload::waiting) obtain(peer(claimed.peer), claimed);
}

// Gets the payload of a matched message out of its sender's buffer.
void Endpoint::obtain(Peer& from, Inbound& message) {
  const bool worth_fetching = fits_directly(message) || from.must_fetch;
  if (message.ticket_epoch != routes_.epoch || !worth_fetching) {
    return pull(from, message, worth_fetching && message.ticket_epoch != 0);
  }
  if (!fits_directly(message)) hold_payload(message);
  message.payload = Inbound::Payload::fetching;
  count_fetch(from, +1);
  from.transport->fetch(from.rank, message.ticket, message.held ? message.held : message.receive->buffer.base,
                        message.bytes, &message);
}

void Endpoint::pull(Peer& from, Inbound& message, bool wants_offer) {
  expect_frames(from, message);
  const Header header{FrameKind::pull, static_cast<std::uint8_t>(wants_offer ? kWantsOffer : 0), 0, message.number};
  tell(from, &header, sizeof header);
}

void Endpoint::expect_frames(const Peer& from, Inbound& message) {
  message.payload = Inbound::Payload::flowing;
  // A logged message is digested as one run, and may have to begin again, which a Layout must not see.
  if (!message.receive || (from.stream && !fits_directly(message))) hold_payload(message);
}

void Endpoint::on_data(Peer& from, const std::byte* frame, std::size_t bytes) {
  Inbound* message = arriving_.front(transit_key(from.rank, load_frame<Header>(frame).number));
  BELAY_ASSERT(message);
  take_piece(from, *message, frame + kDataHeaderBytes, bytes - kDataHeaderBytes);
}

void Endpoint::take_piece(Peer& from, Inbound& message, const std::byte* piece, std::size_t bytes) {
  if (message.payload == Inbound::Payload::lost) return;  // its sender has diverged
  write_cut(message.held ? Buffer::of(message.held, message.bytes) : message.receive->buffer, message.received, piece,
            bytes);
  message.received += bytes;
  if (message.received == message.bytes) arrived(from, message);
}

void Endpoint::on_fetched(void* cookie, bool succeeded) {
  auto& message = *static_cast<Inbound*>(cookie);
  count_fetch(peer(message.peer), -1);
  if (quiesced_) return fetched_.push_back({&message, succeeded});
  end_fetch(message, succeeded);
}

void Endpoint::end_fetch(Inbound& message, bool succeeded) {
  Peer& from = peer(message.peer);
  if (!succeeded) return pull(from, message, false);
  message.synchronous = true;
  arrived(from, message);
}

void Endpoint::arrived(Peer& from, Inbound& message) {
  arriving_.remove(message);
  message.payload = Inbound::Payload::whole;
  if (from.stream) {
    note_had(from, message.number, message.envelope, message.held ? message.held : message.receive->buffer.base,
             message.bytes);
  }
  if (message.receive) deliver(message);
}

void Endpoint::deliver(Inbound& message) {
  Receive& receive = *message.receive;
  if (message.held) write_cut(receive.buffer, 0, message.held, message.bytes);
  if (message.synchronous) {
    const Header done{FrameKind::done, 0, 0, message.number};
    tell(peer(message.peer), &done, sizeof done, &receive);
  } else {
    finish(receive);
  }
  recycle(message);
}

void Endpoint::cancel(Receive& receive) {
  bool works = receive.linked();
  if (logging_ && receive.visible) {
    const Events::Past past = events_.upcoming(Choice::cancel);
    if (past.is == Events::Past::Is::another_kind)
      return diverge("it cancelled a receive that it had not cancelled before");
    if (past.is != Events::Past::Is::nothing) works = past.is == Events::Past::Is::value;
    works ? events_.choose(Choice::cancel, receive.ordinal) : events_.miss();
    if (works) events_.settle(receive.ordinal);
  }
  if (!works || receive.done) return;
  if (receive.linked()) matcher_.withdraw(receive);
  receive.cancelled = true;
  receive.message_bytes = 0;
  finish(receive);
}

void Endpoint::on_revoke(Peer& from, const EnvelopeFrame& frame) {
  Inbound* message = matcher_.find(frame.envelope, from.rank, frame.header.number);
  if (message) {
    matcher_.remove(*message);
    if (message->payload != Inbound::Payload::whole) arriving_.remove(*message);
    recycle(*message);
  }
  const Header answer{FrameKind::revoked, static_cast<std::uint8_t>(message ? kSucceeded : 0), 0, frame.header.number};
  tell(from, &answer, sizeof answer);
}

}  // namespace belay::channel
