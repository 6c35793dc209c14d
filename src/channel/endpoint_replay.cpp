// Sender-based message logging between recovery groups, and replay.
//
// The rules that make it safe:
//   1. Nothing leaves the host until the host's events are stable (events_allow).
//   2. A message that its receiver has is not sent again, but is logged again: the receiver may fail next.
//   3. An entry is trimmed only when the receiver's committed image holds the message.
//   4. A replaying rank sends survivors nothing new until it has made again all that any rank had from it, with the
//      same digest. A rank that has itself been rolled back gets them at once, since this replay may hang on its
//      progress.
//
// A checkpoint of all groups makes most of every log needless, so its images leave that out: the answer to each
// flush says what the peer's image will hold at least.
#include <algorithm>

#include "base/error.h"
#include "channel/endpoint.h"

namespace belay::channel {
namespace {

constexpr std::size_t kRangesPerFrame = 64;

std::string set_frame(FrameKind kind, std::uint8_t flags, const Holding& set, std::span<const NumberSet::Range> part) {
  const SetFrame head{{kind, flags, 0, set.numbers.mark()}, set.tally.count, set.tally.digest};
  return std::string(reinterpret_cast<const char*>(&head), sizeof head)
      .append(reinterpret_cast<const char*>(part.data()), part.size_bytes());
}

// `ranges` are those of the earlier parts. Returns the set if this is the last.
std::optional<Holding> read_set(const std::byte* frame, std::size_t bytes, std::vector<NumberSet::Range>& ranges) {
  const auto head = load_frame<SetFrame>(frame);
  for (std::size_t at = sizeof head; at < bytes; at += sizeof(NumberSet::Range)) {
    ranges.push_back(load_frame<NumberSet::Range>(frame + at));
  }
  if (!(head.header.flags & kLastPart)) return std::nullopt;
  return Holding{{head.header.number, std::exchange(ranges, {})}, {head.count, head.digest}};
}

// The trimmed messages, and those in the log that are among `numbers`, as this rank has issued them.
Tally tally_issued(const Stream& stream, const NumberSet& numbers) {
  Tally tally = stream.trimmed.tally;
  SenderLog::Position position = 0;
  while (SenderLog::Entry* entry = stream.log.next(position)) {
    if (numbers.contains(entry->number) && !stream.trimmed.numbers.contains(entry->number)) tally.add(entry->digest());
  }
  return tally;
}

std::vector<Send*> take_waiting(Stream& stream, const NumberSet& numbers) {
  std::vector<Send*> taken;
  std::erase_if(stream.waiting, [&](const auto& each) {
    if (numbers.contains(each.first)) taken.push_back(each.second);
    return numbers.contains(each.first);
  });
  return taken;
}

}  // namespace

// A message on its way from the log.
struct Endpoint::Resend final : Send, Listener {
  Resend(Endpoint& endpoint, Peer& to, SenderLog::Entry& entry) : endpoint(endpoint) {
    if (const auto found = to.stream->waiting.extract(entry.number)) waiting = found.mapped();
    buffer = Buffer::of(entry.payload(), entry.bytes);
    envelope = entry.envelope;
    listener = this;
    peer = to.rank;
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
  Send* waiting = nullptr;
};

void Endpoint::set_logging(Logging logging) {
  settings_ = std::move(logging);
  logging_ = true;
}

void Endpoint::diverge(const std::string& reason) {
  if (!std::exchange(diverged_, true)) settings_.supervisor->on_diverged(reason);
}

// Narrows a receive to what it matched in the past. Returns false if it was cancelled instead, and must match nothing.
bool Endpoint::apply_fate(Receive& receive) {
  if (events_.exhausted()) [[likely]]
    return true;
  const std::optional<int> fate = events_.fate(receive.ordinal);
  if (fate == Events::kCancelled) return false;
  if (fate) receive.envelope.source = *fate;
  return true;
}

bool Endpoint::may_resend(const Peer& to) const {
  const Stream::Handshake& now = to.stream->now;
  return now.heard && now.next_resend < to.stream->log.end() && !diverged_ && (!unverified_ || now.peer_rolled_back);
}

bool Endpoint::resend(Peer& to) {
  bool moved = false;
  for (Stream& stream = *to.stream; may_resend(to) && to.backlog.empty(); moved = true) {
    SenderLog::Entry* entry = stream.log.next(stream.now.next_resend);
    if (entry && !stream.now.theirs.contains(entry->number)) transmit(to, *new Resend(*this, to, *entry));
  }
  return moved;
}

void Endpoint::note_had(Peer& from, Number number, const Envelope& envelope, const std::byte* payload,
                        std::size_t bytes) {
  from.stream->had.numbers.insert(number);
  from.stream->had.tally.add(digest_of(number, envelope, payload, bytes));
  from.stream->bytes_since_saving += sizeof(SenderLog::Entry) + bytes;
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
    known->told_to_pause = known->asks_for_pause = false;
    known->stream->now = {};
    ++unverified_streams_;
    greet(*known);
  }
  asked_to_trim_ = nullptr;  // that checkpoint may have been called off
  review_log_limit();
  end_replay_if_verified();
}

void Endpoint::leave_to_log(Send& send) {
  if (send.from_log) {
    const std::unique_ptr<Resend> resend(static_cast<Resend*>(&send));
    if (resend->waiting) leave_to_log(*resend->waiting);
    return;
  }
  Stream& stream = *peer(send.peer).stream;
  if (!send.synchronous || stream.trimmed.numbers.contains(send.number)) return finish(send);
  stream.waiting[send.number] = &send;
}

void Endpoint::greet(Peer& to) {
  if (std::exchange(to.stream->now.told, true)) return;
  tell_set(to, FrameKind::have, rolled_back_ ? kRolledBack : 0, to.stream->had);
  tell_set(to, FrameKind::trim, 0, to.stream->committed);
}

void Endpoint::tell_set(Peer& to, FrameKind kind, std::uint8_t flags, const Holding& set) {
  std::span<const NumberSet::Range> left = set.numbers.ranges();
  do {
    const auto part = left.first(std::min(left.size(), kRangesPerFrame));
    left = left.subspan(part.size());
    if (left.empty()) flags |= kLastPart;
    const std::string frame = set_frame(kind, flags, set, part);
    tell(to, frame.data(), frame.size());
  } while (!left.empty());
}

std::string Endpoint::flushed_frame(const Peer& to) const {
  const Header header{FrameKind::flushed, 0, 0, *to.owes_flushed};
  std::string frame(reinterpret_cast<const char*>(&header), sizeof header);
  if (!to.stream || to.stream->had.numbers.ranges().size() > kRangesPerFrame) return frame;
  return frame + set_frame(FrameKind::have, kLastPart, to.stream->had, to.stream->had.numbers.ranges());
}

void Endpoint::on_flushed(Peer& from, const std::byte* frame, std::size_t bytes) {
  std::vector<NumberSet::Range> ranges;
  if (bytes != 0 && from.stream->now.verified) from.stream->saving_too = read_set(frame, bytes, ranges);
}

void Endpoint::on_set(Peer& from, const std::byte* frame, std::size_t bytes) {
  std::optional<Holding> set = read_set(frame, bytes, from.stream->now.partial_set);
  if (!set) return;
  const auto header = load_frame<Header>(frame);
  header.kind == FrameKind::have ? on_have(from, std::move(*set), header.flags & kRolledBack)
                                 : on_trim(from, std::move(*set), header.flags & kFresh);
}

void Endpoint::on_have(Peer& from, Holding theirs, bool rolled_back) {
  Stream& stream = *from.stream;
  greet(from);
  if (!theirs.numbers.includes(stream.trimmed.numbers)) {
    return diverge(fmt::format("rank {} needs messages that are no longer in the log", from.rank));
  }
  Stream::Handshake& now = stream.now;
  now.heard = true;
  now.peer_rolled_back = rolled_back;
  now.theirs = std::move(theirs.numbers);
  now.expected = theirs.tally;
  now.repeated = tally_issued(stream, now.theirs);
  for (Send* send : take_waiting(stream, now.theirs)) finish(*send);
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

void Endpoint::on_trim(Peer& from, Holding committed, bool fresh) {
  Stream& stream = *from.stream;
  // Once the stream is verified, the peer's digests are this rank's own.
  if (!stream.now.verified) committed.tally = tally_issued(stream, committed.numbers);
  const bool freed = committed.tally.count != stream.trimmed.tally.count;
  stream.trimmed = std::move(committed);
  stream.log.trim(stream.trimmed.numbers);
  for (Send* send : take_waiting(stream, stream.trimmed.numbers)) finish(*send);
  if (&from == asked_to_trim_ && fresh) {
    // What a checkpoint cannot free, the program has yet to receive. So the limit gives way rather than deadlock.
    if (!freed) return relieve_log();
    asked_to_trim_ = nullptr;
  }
  log_stall_at_ = std::min(log_stall_at_, log_ceiling());
  admit_stalled();
}

std::vector<Extent> Endpoint::note_saving() {
  std::vector<Extent> blank = log_memory_.spare();
  for (Peer* known : known_peers_) {
    if (!known->stream) continue;
    Stream& stream = *known->stream;
    stream.saving = stream.had;
    stream.bytes_since_saving = 0;
    stream.log.prepare_image((stream.saving_too ? *stream.saving_too : stream.trimmed).numbers, blank);
  }
  return blank;
}

// The sends that waited for the forgotten entries end when the peer says what it has.
void Endpoint::note_restored() {
  for (Peer* known : known_peers_) {
    if (!known->stream) continue;
    Stream& stream = *known->stream;
    stream.committed = stream.saving;
    if (stream.saving_too) stream.trimmed = *stream.saving_too;
    stream.log.forget_blank();
  }
}

void Endpoint::note_committed() {
  for (Peer* known : known_peers_) {
    if (!known->stream) continue;
    known->stream->committed = known->stream->saving;
    // Without transports, the next greeting will say it.
    if (known->stream->now.told && (routes_.near || routes_.far))
      tell_set(*known, FrameKind::trim, kFresh, known->stream->committed);
  }
}

}  // namespace belay::channel
