// Putting messages into the sender logs, and keeping those within their limit. endpoint_replay.cpp has the rules.
//
// At half the limit the supervisor is asked for a checkpoint that will trim a log. At the limit sends stall, in order,
// until one has.
#include <algorithm>

#include "channel/endpoint.h"

namespace belay::channel {

bool Endpoint::sends_directly(const Peer& to) const {
  const Stream::Handshake& now = to.stream->now;
  return now.verified && now.next_resend == to.stream->log.end() && !unverified_ && !diverged_;
}

void Endpoint::start_logged(Peer& to, Send& send) {
  if (!stalled_.empty() || log_bytes() >= log_stall_at_) return stalled_.push_back(send);
  admit(to, send);
}

void Endpoint::admit(Peer& to, Send& send) {
  if (sends_directly(to)) {
    // Send first, then copy. The send is not reported done until its buffer has been copied.
    Listener* listener = std::exchange(send.listener, nullptr);
    transmit(to, send);
    log(to, send.number, send.envelope, send.buffer, send.synchronous);
    send.listener = listener;
    if (send.done) finish(send);
    return;
  }
  Stream::Handshake& now = to.stream->now;
  const bool needed = log(to, send.number, send.envelope, send.buffer, send.synchronous);
  const bool peer_has_it = !needed || (now.heard && now.theirs.contains(send.number));
  greet(to);
  verify(to);
  mark_busy(to);
  if (peer_has_it || !send.synchronous) return finish(send);
  to.stream->waiting[send.number] = &send;
}

// Returns false if the peer's committed image has the message, so that it is never needed again.
bool Endpoint::log(Peer& to, Number number, const Envelope& envelope, const Buffer& buffer, bool synchronous) {
  Stream& stream = *to.stream;
  const bool direct = sends_directly(to);
  const std::size_t held = log_bytes();
  SenderLog::Entry& entry = stream.log.append(number, envelope, buffer, synchronous, direct);
  bool needed = true;
  if (direct) [[likely]] {
    stream.now.next_resend = stream.log.end();
  } else if (!stream.now.verified) {
    const bool repeats = stream.now.heard && stream.now.theirs.contains(number);
    needed = !stream.trimmed.numbers.contains(number);
    const std::uint64_t digest = repeats || !needed ? entry.digest() : 0;
    if (repeats) stream.now.repeated.add(digest);
    if (!needed) stream.trimmed.tally.add(digest);
    if (!needed) stream.log.take_back(entry);
  }
  if (log_bytes() != held) [[unlikely]]
    ask_for_trim_if_due();
  return needed;
}

void Endpoint::admit_stalled() {
  ask_for_trim_if_due();
  while (!quiesced_ && !stalled_.empty() && log_bytes() < log_stall_at_) {
    Send& send = stalled_.pop_front();
    admit(peer(send.peer), send);
  }
}

void Endpoint::ask_for_trim_if_due() {
  const auto due = [&] { return log_bytes() + log_memory_.limit() / 2 >= log_stall_at_; };
  if (asked_to_trim_ || !due()) return;
  review_log_limit();
  if (!due()) return;

  const auto held = [](const Peer* peer) { return peer->stream ? peer->stream->log.bytes() : 0; };
  asked_to_trim_ = *std::ranges::max_element(known_peers_, {}, held);
  std::size_t received = 0;
  for (const Peer* known : known_peers_) received += known->stream ? known->stream->bytes_since_saving : 0;
  settings_.supervisor->on_log_pressure(asked_to_trim_->rank, received >= log_bytes() / 4);
}

void Endpoint::review_log_limit() {
  log_memory_.set_limit(settings_.supervisor->log_limit(log_bytes() + log_memory_.spare_bytes()));
  log_stall_at_ = std::clamp(log_stall_at_, log_memory_.limit(), log_ceiling());
}

void Endpoint::relieve_log() {
  asked_to_trim_ = nullptr;
  log_stall_at_ = log_ceiling();
  admit_stalled();
}

// Leaves room for a quarter of the limit before the next request.
std::size_t Endpoint::log_ceiling() const {
  return std::max(log_memory_.limit(), log_bytes() + log_memory_.limit() / 4 * 3);
}

}  // namespace belay::channel
