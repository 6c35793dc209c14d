// Sender-based message logging between recovery groups, and replay.
//
// The rules that make it safe:
//   1. Nothing leaves the host until the host's events are stable (events_allow).
//   2. A message that its receiver has is not sent again, but is logged again: the receiver may fail next.
//   3. An entry is trimmed only when the receiver's committed image holds the message.
//   4. A replaying rank sends survivors nothing new until it has made again all that any rank had from it, with the
//      same digest. A rank that has itself been rolled back gets them at once, since this replay may hang on its
//      progress.
#include <algorithm>

#include "base/error.h"
#include "channel/endpoint.h"

namespace belay::channel {
namespace {

constexpr std::size_t kRangesPerFrame = 64;

}  // namespace

// A message on its way from the log.
struct Endpoint::Resend final : Send, Listener {
  Resend(Endpoint& endpoint, int rank, SenderLog::Entry& entry)
      : endpoint(endpoint), waiting(std::exchange(entry.waiting, nullptr)) {
    buffer = Buffer::of(entry.payload(), entry.bytes);
    envelope = entry.envelope;
    listener = this;
    peer = rank;
    synchronous = entry.synchronous;
    number = entry.number;
    from_log = true;
    ++endpoint.resends_;
  }
  ~Resend() { --endpoint.resends_; }

  void on_done(Operation& /*operation*/) override {
    if (waiting) finish(*waiting);
    delete this;
  }

  Endpoint& endpoint;
  Send* waiting;
};

void Endpoint::set_logging(Logging logging) {
  settings_ = std::move(logging);
  logging_ = true;
  log_stall_at_ = settings_.log_limit;
}

void Endpoint::diverge(const std::string& reason) {
  if (!std::exchange(diverged_, true)) settings_.supervisor->on_diverged(reason);
}

// Narrows a receive to what it matched in the past. Returns false if it was cancelled instead, and must match nothing.
bool Endpoint::apply_fate(Receive& receive) {
  const std::optional<int> fate = events_.fate(receive.ordinal);
  if (fate == Events::kCancelled) return false;
  if (fate) receive.envelope.source = *fate;
  return true;
}

bool Endpoint::may_resend(const Peer& to) const {
  const Stream::Handshake& now = to.stream->now;
  return now.heard && now.next_resend < to.stream->log.size() && !diverged_ && (!unverified_ || now.peer_rolled_back);
}

bool Endpoint::sends_directly(const Peer& to) const {
  const Stream::Handshake& now = to.stream->now;
  return now.verified && now.next_resend == to.stream->log.size() && !unverified_ && !diverged_;
}

// Returns null if the peer's committed image has the message, so that it is never needed again.
SenderLog::Entry* Endpoint::log(Peer& to, Number number, const Envelope& envelope, const Buffer& buffer,
                                bool synchronous) {
  Stream& stream = *to.stream;
  const bool direct = sends_directly(to);
  SenderLog::Entry* entry = &log_.append(number, envelope, buffer, synchronous);
  stream.issued.add(entry->digest);
  if (!stream.now.verified && stream.now.heard && stream.now.theirs.contains(number))
    stream.now.repeated.add(entry->digest);
  if (!direct && stream.trimmed.contains(number)) {
    log_.erase(*entry);
    return nullptr;
  }
  stream.log.push_back(entry);
  stream.log_bytes += sizeof *entry + entry->bytes;
  if (direct) ++stream.now.next_resend;
  ask_for_trim_if_due();
  return entry;
}

void Endpoint::ask_for_trim_if_due() {
  if (log_.bytes() + settings_.log_limit / 2 < log_stall_at_ || asked_to_trim_) [[likely]]
    return;
  const auto held = [](const Peer* peer) { return peer->stream ? peer->stream->log_bytes : 0; };
  asked_to_trim_ = *std::ranges::max_element(known_peers_, {}, held);
  settings_.supervisor->on_log_pressure(asked_to_trim_->rank);
}

void Endpoint::start_logged(Peer& to, Send& send) {
  if (!stalled_.empty() || log_.bytes() >= log_stall_at_) return stalled_.push_back(send);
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
  SenderLog::Entry* entry = log(to, send.number, send.envelope, send.buffer, send.synchronous);
  const bool peer_has_it = !entry || (now.heard && now.theirs.contains(send.number));
  greet(to);
  verify(to);
  mark_busy(to);
  if (peer_has_it || !send.synchronous) return finish(send);
  entry->waiting = &send;
}

void Endpoint::relieve_log() {
  asked_to_trim_ = nullptr;
  log_stall_at_ = log_ceiling();
  admit_stalled();
}

// Leaves room for a quarter of the limit before the next request.
std::size_t Endpoint::log_ceiling() const {
  return std::max(settings_.log_limit, log_.bytes() + settings_.log_limit / 4 * 3);
}

void Endpoint::admit_stalled() {
  ask_for_trim_if_due();
  while (!quiesced_ && !stalled_.empty() && log_.bytes() < log_stall_at_) {
    Send& send = stalled_.pop_front();
    admit(peer(send.peer), send);
  }
}

bool Endpoint::resend(Peer& to) {
  bool moved = false;
  for (Stream& stream = *to.stream; may_resend(to) && to.backlog.empty(); moved = true) {
    SenderLog::Entry& entry = *stream.log[stream.now.next_resend++];
    if (!stream.now.theirs.contains(entry.number)) transmit(to, *new Resend(*this, to.rank, entry));
  }
  return moved;
}

void Endpoint::note_had(Peer& from, Number number, const Envelope& envelope, const std::byte* payload,
                        std::size_t bytes) {
  from.stream->had.insert(number);
  from.stream->had_tally.add(digest_of(number, envelope, payload, bytes));
}

// The transports are new, and all that was on its way between groups is lost.
void Endpoint::forget_transit() {
  const auto logged = [&](int rank) { return peer(rank).stream != nullptr; };
  std::erase_if(inbox_, [&](const InboxFrame& frame) { return logged(frame.peer); });
  std::erase_if(fetched_, [&](const Fetched& fetch) { return logged(fetch.message->peer); });
  for (Inbound* message : arriving_.items()) {
    if (!logged(message->peer)) continue;
    message->payload = Inbound::Payload::lost;
    message->received = 0;
  }
  for (Send* send : awaiting_.items()) {
    if (!logged(send->peer)) continue;
    awaiting_.remove(*send);
    leave_to_log(*send);
  }
  for (Receive* receive : matcher_.receives()) {
    matcher_.withdraw(*receive);
    if (!receive->visible || apply_fate(*receive)) matcher_.post(*receive);
  }

  // Only its peers know what a replaying rank has yet to repeat, so it asks them all.
  for (int rank = 0; unverified_ && rank < static_cast<int>(peers_.size()); ++rank) peer(rank);
  unverified_streams_ = 0;
  for (Peer* known : known_peers_) {
    if (!known->stream) continue;
    while (!known->backlog.empty()) leave_to_log(known->backlog.pop_front());
    while (!known->departing.empty()) leave_to_log(known->departing.pop_front());
    while (!known->controls.empty()) {
      const std::unique_ptr<Control> control(&known->controls.pop_front());
      if (control->then_done) finish(*control->then_done);
    }
    known->stream->now = {};
    ++unverified_streams_;
    greet(*known);
  }
  asked_to_trim_ = nullptr;  // that checkpoint may have been called off
  end_replay_if_verified();
}

void Endpoint::leave_to_log(Send& send) {
  if (send.from_log) {
    const std::unique_ptr<Resend> resend(static_cast<Resend*>(&send));
    if (resend->waiting) leave_to_log(*resend->waiting);
    return;
  }
  const auto& entries = peer(send.peer).stream->log;
  const auto entry = !send.synchronous ? entries.rend()
                                       : std::find_if(entries.rbegin(), entries.rend(),
                                                      [&](auto* logged) { return logged->number == send.number; });
  if (entry == entries.rend()) return finish(send);
  (*entry)->waiting = &send;
}

void Endpoint::greet(Peer& to) {
  if (std::exchange(to.stream->now.told, true)) return;
  tell_set(to, FrameKind::have, rolled_back_ ? kRolledBack : 0, to.stream->had);
  tell_set(to, FrameKind::trim, 0, to.stream->committed);
}

void Endpoint::tell_set(Peer& to, FrameKind kind, std::uint8_t flags, const NumberSet& set) {
  std::span<const NumberSet::Range> left = set.ranges();
  do {
    const auto part = left.first(std::min(left.size(), kRangesPerFrame));
    left = left.subspan(part.size());
    if (left.empty()) flags |= kLastPart;
    const SetFrame head{{kind, flags, 0, set.mark()}, to.stream->had_tally.count, to.stream->had_tally.digest};
    std::string frame(reinterpret_cast<const char*>(&head), sizeof head);
    frame.append(reinterpret_cast<const char*>(part.data()), part.size_bytes());
    tell(to, frame.data(), frame.size());
  } while (!left.empty());
}

void Endpoint::on_set(Peer& from, const std::byte* frame, std::size_t bytes) {
  const auto head = load_frame<SetFrame>(frame);
  std::vector<NumberSet::Range>& ranges = from.stream->now.partial_set;
  for (std::size_t at = sizeof head; at < bytes; at += sizeof(NumberSet::Range)) {
    ranges.push_back(load_frame<NumberSet::Range>(frame + at));
  }
  if (!(head.header.flags & kLastPart)) return;
  NumberSet set(head.header.number, std::exchange(ranges, {}));
  head.header.kind == FrameKind::have ? on_have(from, std::move(set), head)
                                      : on_trim(from, std::move(set), head.header.flags & kFresh);
}

void Endpoint::on_have(Peer& from, NumberSet set, const SetFrame& frame) {
  Stream& stream = *from.stream;
  greet(from);
  if (!set.includes(stream.trimmed)) {
    return diverge(fmt::format("rank {} needs messages that are no longer in the log", from.rank));
  }
  Stream::Handshake& now = stream.now;
  now.heard = true;
  now.peer_rolled_back = frame.header.flags & kRolledBack;
  now.theirs = std::move(set);
  now.expected = {frame.count, frame.digest};
  now.repeated = stream.issued;
  for (SenderLog::Entry* entry : stream.log) {
    if (now.theirs.contains(entry->number)) {
      if (entry->waiting) finish(*std::exchange(entry->waiting, nullptr));
    } else {
      --now.repeated.count;
      now.repeated.digest -= entry->digest;
    }
  }
  verify(from);
  mark_busy(from);
}

void Endpoint::verify(Peer& to) {
  Stream::Handshake& now = to.stream->now;
  if (now.verified || !now.heard || now.repeated.count < now.expected.count) return;
  if (now.repeated.digest != now.expected.digest) {
    return diverge(fmt::format("its messages to rank {} differ from those that it sent before", to.rank));
  }
  now.verified = true;
  --unverified_streams_;
  end_replay_if_verified();
}

void Endpoint::end_replay_if_verified() {
  if (!unverified_ || unverified_streams_ != 0) return;
  unverified_ = false;
  for (Peer* known : known_peers_) mark_busy(*known);
}

void Endpoint::on_trim(Peer& from, NumberSet set, bool fresh) {
  Stream& stream = *from.stream;
  stream.trimmed = std::move(set);
  std::size_t index = 0;
  const std::size_t resent = stream.now.next_resend;
  const std::size_t freed = std::erase_if(stream.log, [&](SenderLog::Entry* entry) {
    const bool behind_cursor = index++ < resent;
    if (!stream.trimmed.contains(entry->number)) return false;
    if (behind_cursor) --stream.now.next_resend;
    stream.log_bytes -= sizeof *entry + entry->bytes;
    if (entry->waiting) finish(*std::exchange(entry->waiting, nullptr));
    log_.erase(*entry);
    return true;
  });
  if (&from == asked_to_trim_ && fresh) {
    // What a checkpoint cannot free, the program has yet to receive. So the limit gives way rather than deadlock.
    if (freed == 0) return relieve_log();
    asked_to_trim_ = nullptr;
  }
  log_stall_at_ = std::min(log_stall_at_, log_ceiling());
  admit_stalled();
}

void Endpoint::note_saving() {
  for (Peer* known : known_peers_) {
    if (known->stream) known->stream->saving = known->stream->had;
  }
}

void Endpoint::note_committed() {
  for (Peer* known : known_peers_) {
    if (!known->stream) continue;
    known->stream->committed = known->stream->saving;
    // Without transports there is no event store either. The next greeting will say it.
    if (known->stream->now.told && (routes_.near || routes_.far))
      tell_set(*known, FrameKind::trim, kFresh, known->stream->committed);
  }
}

}  // namespace belay::channel
