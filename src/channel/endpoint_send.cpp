// The sending half of the endpoint. A send goes through up to three steps: its envelope leaves, its payload leaves in
// frames, and it awaits an answer. What finds no room waits in its peer's backlog, in order.
#include <algorithm>

#include "base/error.h"
#include "channel/endpoint.h"

namespace belay::channel {
namespace {

// A replayed synchronous send ends if its receiver has the message, which it does once that is whole. So the first
// time round the message must not be whole before it is matched, nor the send end before it is whole.
bool ends_when_had(const Peer& to, const Send& send) { return send.synchronous && to.stream; }

void fill_frame(Peer& to, std::byte* room, const Buffer& buffer, std::size_t offset, std::size_t bytes) {
  to.transport->streams(to.rank, bytes) ? buffer.stream(offset, room, bytes) : buffer.read(offset, room, bytes);
}

}  // namespace

void Endpoint::start(Send& send) {
  Peer& to = peer(send.peer);
  if (!send.numbered) send.number = to.next_number++;
  send.done = send.cancelled = send.revoking = false;
  note_sent(send.buffer);
  if (to.stream) [[unlikely]]
    return start_logged(to, send);
  transmit(to, send);
}

void Endpoint::revoke(const Send& send, Send& revocation) {
  Peer& to = peer(send.peer);
  revocation.done = revocation.cancelled = false;
  if (logging_) return finish(revocation);  // whether it worked would depend on another rank's timing
  revocation.peer = send.peer;
  revocation.number = send.number;
  revocation.envelope = send.envelope;
  revocation.revoking = true;
  transmit(to, revocation);
}

[[gnu::always_inline]] inline bool Endpoint::write_whole(Peer& to, Header header, const Envelope& envelope,
                                                         const Buffer& buffer, bool lazily) {
  const std::size_t bytes = sizeof(EnvelopeFrame) + buffer.bytes;
  std::byte* room = to.transport->reserve(to.rank, bytes);
  if (!room) return false;
  fill_frame(to, room + sizeof(EnvelopeFrame), buffer, 0, buffer.bytes);
  store_envelope_frame(room, header, envelope);
  lazily ? to.transport->commit_lazily(to.rank, bytes) : to.transport->commit(to.rank, bytes);
  return true;
}

bool Endpoint::send_now_with_care(Peer& to, const Envelope& envelope, const Buffer& buffer) {
  if (buffer.bytes > to.longest_whole || to.linked()) return false;
  // A library may keep a longer frame until the receiver asks for it, so that needs a send that can wait.
  constexpr std::size_t kLongestUnattended = 4000;
  if (!to.warm || (to.may_hold && buffer.bytes > kLongestUnattended)) return false;
  if (to.may_hold && to.transport->gathers(to.rank, buffer.bytes)) return false;
  if (to.stream) {
    const bool may_go = stalled_.empty() && log_bytes() < log_stall_at_ && sends_directly(to);
    if (!may_go || !events_allow(to, events_stamp(to))) return false;
  }
  if (!write_whole(to, {FrameKind::whole, 0, 0, to.next_number}, envelope, buffer)) return false;
  if (to.stream) log(to, to.next_number, envelope, buffer, false);
  if (!to.lane && !to.stream && !to.may_hold) to.lane = to.transport->lane(to.rank);
  ++to.next_number;
  note_sent(buffer);
  return true;
}

void Endpoint::transmit(Peer& to, Send& send) {
  send.step = Send::Step::envelope;
  send.sent = 0;
  send.offer_epoch = 0;
  send.needs_events = events_stamp(to);
  if (to.backlog.empty() && write_next(to, send)) return written(to, send);
  to.backlog.push_back(send);
  mark_busy(to);
}

// Returns whether the send has nothing more to write.
bool Endpoint::write_next(Peer& to, Send& send) {
  if (send.step == Send::Step::envelope && !write_envelope(to, send)) return false;
  return send.step != Send::Step::payload || write_payload(to, send);
}

bool Endpoint::write_frame(Peer& to, const void* frame, std::size_t bytes) {
  std::byte* room = to.transport->reserve(to.rank, bytes);
  if (!room) return false;
  std::memcpy(room, frame, bytes);
  to.transport->commit(to.rank, bytes);
  return true;
}

bool Endpoint::write_envelope(Peer& to, Send& send) {
  if (!events_allow(to, send.needs_events)) return false;
  const std::size_t bytes = send.buffer.bytes;
  if (send.revoking || (bytes <= to.longest_whole && !ends_when_had(to, send))) {
    const Header header{send.revoking ? FrameKind::revoke : FrameKind::whole,
                        static_cast<std::uint8_t>(send.synchronous ? kSynchronous : 0), 0, send.number};
    if (!write_whole(to, header, send.envelope, send.buffer, to.may_hold)) return false;
    send.sent = bytes;
    if (send.synchronous || send.revoking) send.step = Send::Step::answer;
    return true;
  }
  const bool pushed = bytes <= to.eager && !send.synchronous && !to.asks_for_pause;
  BeginFrame frame = describe(to, send, FrameKind::begin, bytes > to.eager);
  if (pushed) frame.header.flags = kPushed;
  if (ends_when_had(to, send)) frame.header.flags = kWantsDone;
  if (!write_frame(to, &frame, sizeof frame)) return false;
  send.step = pushed ? Send::Step::payload : Send::Step::answer;
  return true;
}

BeginFrame Endpoint::describe(Peer& to, Send& send, FrameKind kind, bool offering) {
  if (offering && !send.buffer.layout && send.offer_epoch != routes_.epoch) {
    const auto ticket = to.transport->offer(to.rank, send.buffer.base, send.buffer.bytes);
    send.ticket = ticket.value_or(transport::Ticket{});
    send.offer_epoch = ticket ? routes_.epoch : 0;
  }
  return {{kind, 0, 0, send.number}, send.envelope, send.buffer.bytes, send.ticket, send.offer_epoch};
}

// Writes at least one frame, so that an empty payload also arrives.
bool Endpoint::write_payload(Peer& to, Send& send) {
  const std::size_t fragment =
      transport::fragment_for(send.buffer.bytes, to.fragment, to.longest_fragment) / kPieceAlignment * kPieceAlignment;
  do {
    const std::size_t piece = std::min(fragment, send.buffer.bytes - send.sent);
    std::byte* room = to.transport->reserve(to.rank, kDataHeaderBytes + piece);
    if (!room) return false;
    fill_frame(to, room + kDataHeaderBytes, send.buffer, send.sent, piece);
    const Header header{FrameKind::data, 0, 0, send.number};
    std::memcpy(room, &header, sizeof header);
    to.transport->commit(to.rank, kDataHeaderBytes + piece);
    send.sent += piece;
  } while (send.sent < send.buffer.bytes);
  if (ends_when_had(to, send)) send.step = Send::Step::answer;
  return true;
}

void Endpoint::written(Peer& to, Send& send) {
  if (send.step == Send::Step::answer) return awaiting_.push(send);
  if (to.may_hold) {
    if (to.transport->holds_frames(to.rank)) {
      to.departing.push_back(send);
      return mark_busy(to);
    }
    to.warm = true;
  }
  finish(send);
}

void Endpoint::retire_offer(Peer& to, Send& send) {
  if (std::exchange(send.offer_epoch, 0) == routes_.epoch) to.transport->retire(to.rank, send.ticket);
}

void Endpoint::on_pull(Peer& from, Header header) {
  Send* send = awaiting_.front(transit_key(from.rank, header.number));
  BELAY_ASSERT(send);
  retire_offer(from, *send);
  if (header.flags & kWantsOffer) {
    const BeginFrame frame = describe(from, *send, FrameKind::offer, send->buffer.bytes > from.eager);
    if (frame.ticket_epoch != 0) return tell(from, &frame, sizeof frame);
  }
  awaiting_.remove(*send);
  send->step = Send::Step::payload;
  from.backlog.push_back(*send);
  mark_busy(from);
}

void Endpoint::on_answer(Peer& from, Header header) {
  const auto answer = [&](bool revocation, bool cancelled) {
    Send* send = awaiting_.front(transit_key(from.rank, header.number, revocation));
    if (!send) return;  // a revoked message that had left whole
    awaiting_.remove(*send);
    retire_offer(from, *send);
    send->cancelled = cancelled;
    finish(*send);
  };
  if (header.kind == FrameKind::done) return answer(false, false);
  const bool succeeded = header.flags & kSucceeded;
  if (succeeded) answer(false, true);
  answer(true, succeeded);
}

void Endpoint::tell(Peer& to, const void* frame, std::size_t bytes, Receive* then_done) {
  const std::uint64_t stamp = events_stamp(to);
  if (!quiesced_ && to.controls.empty() && events_allow(to, stamp) && write_frame(to, frame, bytes)) {
    if (then_done) finish(*then_done);
    return;
  }
  to.controls.push_back(*new Control{{}, std::string(static_cast<const char*>(frame), bytes), stamp, then_done});
  mark_busy(to);
}

void Endpoint::mark_busy(Peer& peer) {
  if (!peer.linked()) busy_.push_back(peer);
}

bool Endpoint::serve(Peer& to) {
  bool moved = serve_flush(to);
  while (!to.controls.empty()) {
    Control& control = to.controls.front();
    if (!events_allow(to, control.needs_events) || !write_frame(to, control.frame.data(), control.frame.size())) break;
    control.unlink();
    if (control.then_done) finish(*control.then_done);
    delete &control;
    moved = true;
  }
  while (!to.backlog.empty()) {
    Send& send = to.backlog.front();
    const std::size_t sent_before = send.sent;
    if (!write_next(to, send)) return moved || send.sent != sent_before;
    send.unlink();
    written(to, send);
    moved = true;
  }
  if (!to.departing.empty() && !to.transport->holds_frames(to.rank)) {
    to.warm = moved = true;
    while (!to.departing.empty()) finish(to.departing.pop_front());
  }
  return (to.stream && resend(to)) || moved;
}

bool Endpoint::serve_busy_peers() {
  bool moved = false;
  for (auto at = busy_.begin(); at != busy_.end();) {
    Peer& to = *at;
    moved |= serve(to);
    ++at;
    const bool waiting = !to.controls.empty() || !to.backlog.empty() || !to.departing.empty() || to.owes_flushed;
    if (!waiting && !(to.stream && may_resend(to))) to.unlink();
  }
  return moved;
}

}  // namespace belay::channel
