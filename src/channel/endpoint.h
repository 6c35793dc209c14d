// One rank's end of all its channels: tagged messages over whatever transports are attached now.
//
// All that the protocol knows is plain data here. So a checkpoint only has to move the frames in flight into an inbox
// (endpoint_drain.cpp), and the transports can then be dropped and others attached. A long payload stays in its
// sender's buffer until the receiver says that it has it, so it needs no draining at all.
//
// Messages to other recovery groups are also logged (endpoint_log.cpp), and need no draining either. Whenever
// transports are attached, such peers tell each other which messages they have, and send the rest from their logs
// (endpoint_replay.cpp).
//
// It does no I/O of its own and has no global state, so the simulator in test/ runs this very code.
//
// Budget: a short message that is expected takes no allocation and no system call.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "channel/events.h"
#include "channel/frames.h"
#include "channel/matcher.h"
#include "channel/peer.h"
#include "transport/loopback.h"
#include "transport/shm/lane.h"

namespace belay::channel {

struct Routes {
  std::uint32_t epoch = 0;               // tells the tickets of different attachments apart
  std::span<const int> hosts;            // for each rank; outlives the attachment
  transport::Transport* near = nullptr;  // to the ranks of this host
  transport::Transport* far = nullptr;   // to the others, and to all if there is no `near`
};

// What a logging endpoint tells whoever runs the job. The calls may come from inside poll().
class Supervisor {
 public:
  // What the log may hold now. Asked at each attach(), and whenever half of the last answer is used.
  virtual std::size_t log_limit(std::size_t held) = 0;
  // The log is growing; a checkpoint of `receiver` would free the most. `mutual`: so are the logs of other ranks.
  virtual void on_log_pressure(int receiver, bool mutual) = 0;
  // A replay has not made again what other ranks had. This rank sends nothing more to other groups.
  virtual void on_diverged(const std::string& reason) = 0;

 protected:
  ~Supervisor() = default;
};

struct Logging {
  std::vector<int> groups;  // for each rank
  Supervisor* supervisor = nullptr;
};

// What the transports are emptied for.
enum class Drain {
  group,     // a checkpoint of this rank's recovery group
  job,       // one of all groups
  recovery,  // another group has died; detach() follows
};

struct Statistics {
  std::uint64_t messages_sent = 0;
  std::uint64_t bytes_sent = 0;
  std::uint64_t messages_received = 0;
};

class Endpoint final : private transport::Inlet {
 public:
  // Once pushed messages that came before their receives take this much memory, their senders are told to pause.
  static constexpr std::size_t kEarlyBytesLimit = 128 << 20;

  Endpoint(int rank, int size, std::size_t early_bytes_limit = kEarlyBytesLimit);
  Endpoint(const Endpoint&) = delete;
  ~Endpoint();

  // Messages. mpi/core/progress.h describes them.
  bool send_now(int rank, const Envelope& envelope, const Buffer& buffer);
  void start(Send& send);
  void start(Receive& receive);
  Number reserve_numbers(int rank, Number count) {
    return std::exchange(peer(rank).next_number, peer(rank).next_number + count);
  }
  Number last_number(int rank) const { return peers_[rank]->next_number - 1; }
  void cancel(Receive& receive);
  // Tries to take back what `send` sent. `revocation` is done when the answer is known, and cancelled if it worked.
  void revoke(const Send& send, Send& revocation);
  Inbound* peek(const Envelope& wanted) { return matcher_.find(wanted); }
  // Hides a message that peek() found from all but the start() that is given it.
  void claim(Inbound& message) { matcher_.remove(message); }
  void start(Receive& receive, Inbound& claimed);
  // Returns whether anything happened.
  bool poll();
  // For copies that bypass the channel. It may change whenever the gate has been left.
  transport::Transport& transport_to(int rank) { return *peer(rank).transport; }

  // Checkpoints. From quiesce() to resume(), poll() only moves frames into the inbox. A new endpoint is quiesced.
  void quiesce(Drain drain);
  // Whether all that this rank sent within its group has arrived, and no fetch that matters is under way.
  bool quiet() const;
  // Only while quiesced. After detach() the old transports are not touched, and may be gone.
  void detach() { routes_.near = routes_.far = nullptr; }
  void attach(const Routes& routes);
  void resume();

  // Logging. It is chosen before the first attach(), and stays.
  void set_logging(Logging logging);
  // Null unless logging.
  Events* events() { return logging_ ? &events_ : nullptr; }
  // Before the attach() of a rank that was restored while others went on.
  void begin_replay() { unverified_ = rolled_back_ = true; }
  // Until it has made again, byte for byte, every message that any other had from it, and has used up its events.
  bool replaying() const { return unverified_ || (logging_ && !events_.exhausted()); }
  void diverge(const std::string& reason);
  // Bracket a checkpoint of this rank. The first returns memory that the image may leave out; in a process that is
  // restored from the image, note_restored() takes the place of the second.
  std::vector<Extent> note_saving();
  void note_committed();
  void note_restored();
  // No rank will ever go back further than the checkpoint that has just been committed.
  void note_anchor() { rolled_back_ = false; }
  // Lets the log grow past its limit, since no checkpoint will trim it now.
  void relieve_log();

  // Whether something waits for a poll() that the program has no reason to make.
  bool has_chores();
  // Whether only a frame on the `near` transport can end the wait of an idle rank.
  bool woken_by_near_only() const { return !routes_.far && stalled_.empty(); }
  // See Transport::core_is_wanted. Only if woken_by_near_only().
  bool core_is_wanted() { return !routes_.near || routes_.near->core_is_wanted(); }

  const Matcher& matcher() const { return matcher_; }
  const Statistics& statistics() const { return statistics_; }
  std::size_t log_bytes() const { return log_memory_.bytes(); }

 private:
  // The key of a message in transit.
  static Envelope transit_key(int rank, Number number, bool revocation = false) {
    return {revocation ? 1u << 31 : 0u, static_cast<std::int32_t>(number), rank};
  }
  struct SendKey {
    Envelope operator()(const Send& send) const { return transit_key(send.peer, send.number, send.revoking); }
  };
  struct InboundKey {
    Envelope operator()(const Inbound& message) const { return transit_key(message.peer, message.number); }
  };
  struct InboxFrame {
    int peer;
    std::string bytes;
  };
  struct Fetched {
    Inbound* message;
    bool succeeded;
  };
  struct Resend;

  // endpoint.cpp
  Peer& peer(int rank) { return peers_[rank] ? *peers_[rank] : make_peer(rank); }
  Peer& make_peer(int rank);
  void route(Peer& peer);
  void dispatch(Peer& from, const std::byte* frame, std::size_t bytes);
  static void finish(Operation& operation) {
    operation.done = true;
    if (operation.listener) operation.listener->on_done(operation);
  }

  // endpoint_send.cpp
  void note_sent(const Buffer& buffer) {
    ++statistics_.messages_sent;
    statistics_.bytes_sent += buffer.bytes;
  }
  bool write_whole(Peer& to, Header header, const Envelope& envelope, const Buffer& buffer, bool lazily = false);
  bool write_frame(Peer& to, const void* frame, std::size_t bytes);
  bool send_now_with_care(Peer& to, const Envelope& envelope, const Buffer& buffer);
  void transmit(Peer& to, Send& send);
  bool write_next(Peer& to, Send& send);
  bool write_envelope(Peer& to, Send& send);
  bool write_payload(Peer& to, Send& send);
  void written(Peer& to, Send& send);
  BeginFrame describe(Peer& to, Send& send, FrameKind kind, bool offering);
  void retire_offer(Peer& to, Send& send);
  void tell(Peer& to, const void* frame, std::size_t bytes, Receive* then_done = nullptr);
  void mark_busy(Peer& peer);
  bool serve(Peer& to);
  bool serve_busy_peers();
  void on_pull(Peer& from, Header header);
  void on_answer(Peer& from, Header header);

  // endpoint_receive.cpp
  Inbound& new_inbound(const Peer& from, Number number, const Envelope& envelope, std::size_t bytes);
  void recycle(Inbound& message);
  void note_early(Peer& from, Inbound& message);
  void forget_early(Inbound& message);
  void tell_pace(Peer& to, bool pause);
  void note_match(Receive& receive, const Envelope& envelope, std::size_t bytes);
  void on_frame(int rank, const std::byte* frame, std::size_t bytes) override;
  void on_whole(Peer& from, const std::byte* frame, std::size_t bytes);
  void on_begin(Peer& from, const BeginFrame& frame);
  void on_data(Peer& from, const std::byte* frame, std::size_t bytes);
  void take_piece(Peer& from, Inbound& message, const std::byte* piece, std::size_t bytes);
  void on_revoke(Peer& from, const EnvelopeFrame& frame);
  void on_fetched(void* cookie, bool succeeded) override;
  void end_fetch(Inbound& message, bool succeeded);
  void obtain(Peer& from, Inbound& message);
  void pull(Peer& from, Inbound& message, bool wants_offer);
  void expect_frames(const Peer& from, Inbound& message);
  void arrived(Peer& from, Inbound& message);
  void deliver(Inbound& message);

  // endpoint_drain.cpp
  bool poll_quiesced();
  void keep_for_later(int rank, const std::byte* frame, std::size_t bytes);
  void on_flush_frame(Peer& from, const std::byte* frame, std::size_t bytes);
  bool serve_flush(Peer& to);
  void count_fetch(const Peer& from, int change);

  // endpoint_log.cpp
  bool sends_directly(const Peer& to) const;
  void start_logged(Peer& to, Send& send);
  void admit(Peer& to, Send& send);
  bool log(Peer& to, Number number, const Envelope& envelope, const Buffer& buffer, bool synchronous);
  void admit_stalled();
  void ask_for_trim_if_due();
  void review_log_limit();
  std::size_t log_ceiling() const;

  // endpoint_replay.cpp
  bool events_allow(const Peer& to, std::uint64_t stamp) {
    return stamp == 0 || !to.remote || events_.store().stable(stamp);
  }
  std::uint64_t events_stamp(const Peer& to) { return to.stream && to.remote ? events_.store().stamp() : 0; }
  bool apply_fate(Receive& receive);
  bool may_resend(const Peer& to) const;
  void leave_to_log(Send& send);
  void end_replay_if_verified();
  bool resend(Peer& to);
  void note_had(Peer& from, Number number, const Envelope& envelope, const std::byte* payload, std::size_t bytes);
  void forget_transit();
  void greet(Peer& to);
  void tell_set(Peer& to, FrameKind kind, std::uint8_t flags, const Holding& set);
  std::string flushed_frame(const Peer& to) const;
  void on_flushed(Peer& from, const std::byte* frame, std::size_t bytes);
  void on_set(Peer& from, const std::byte* frame, std::size_t bytes);
  void on_have(Peer& from, Holding theirs, bool rolled_back);
  void on_trim(Peer& from, Holding committed, bool fresh);
  void verify(Peer& to);

  int rank_;
  bool quiesced_ = true;
  bool logging_ = false;
  Routes routes_;
  LogMemory log_memory_;
  std::vector<std::unique_ptr<Peer>> peers_;  // by rank
  Matcher matcher_;
  List<Peer> busy_;
  transport::Loopback loopback_;
  Statistics statistics_;
  std::vector<Peer*> known_peers_;
  KeyedQueues<Send, SendKey> awaiting_;        // an answer from their receiver
  KeyedQueues<Inbound, InboundKey> arriving_;  // not yet whole
  List<Inbound> spare_inbounds_;
  std::size_t early_bytes_ = 0;
  std::size_t early_bytes_limit_;
  bool pausing_ = false;  // some peer has been told to

  std::vector<InboxFrame> inbox_;
  std::vector<Fetched> fetched_;
  Number flush_round_ = 0;
  int unflushed_peers_ = 0;
  Drain drain_ = Drain::group;
  int fetches_in_group_ = 0;
  int logged_near_fetches_ = 0;

  Logging settings_;
  std::size_t log_stall_at_ = 0;
  Peer* asked_to_trim_ = nullptr;
  List<Send> stalled_;  // waiting for room in the log
  Events events_;
  std::uint64_t receive_ordinal_ = 0;
  bool unverified_ = false;   // some peer has messages from this rank that it has yet to repeat
  bool rolled_back_ = false;  // since the anchor
  bool diverged_ = false;
  int unverified_streams_ = 0;
  int resends_ = 0;
};

[[gnu::always_inline]] inline bool Endpoint::send_now(int rank, const Envelope& envelope, const Buffer& buffer) {
  Peer* const to = peers_[rank].get();
  if (!to || !to->lane || to->linked() || buffer.layout || buffer.bytes >= transport::Transport::kLongFill)
      [[unlikely]] {
    // Copies, so that the caller's stay in registers.
    return send_now_with_care(peer(rank), Envelope{envelope}, Buffer{buffer});
  }
  transport::Lane& lane = *to->lane;
  std::byte* room = lane.reserve(sizeof(EnvelopeFrame) + buffer.bytes);
  if (!room) return false;
  const Number number = to->next_number++;
  note_sent(buffer);
  if (buffer.bytes != 0) copy_payload(room + sizeof(EnvelopeFrame), buffer.base, buffer.bytes);
  store_envelope_frame(room, {FrameKind::whole, 0, 0, number}, envelope);  // last, since the receiver polls this line
  lane.commit(sizeof(EnvelopeFrame) + buffer.bytes);
  return true;
}

[[gnu::always_inline]] inline void Endpoint::start(Receive& receive) {
  receive.done = receive.cancelled = false;
  if (receive.visible) {
    receive.ordinal = ++receive_ordinal_;
    if (logging_ && !apply_fate(receive)) [[unlikely]]
      return;
  }
  Inbound* message = matcher_.find(receive.envelope);
  if (!message) return matcher_.post(receive);
  matcher_.remove(*message);
  start(receive, *message);
}

[[gnu::always_inline]] inline bool Endpoint::poll() {
  if (quiesced_) [[unlikely]]
    return poll_quiesced();
  bool moved = routes_.near && routes_.near->poll(*this);
  if (routes_.far) moved |= routes_.far->poll(*this);
  if (!loopback_.empty()) moved |= loopback_.poll(*this);
  if (!busy_.empty()) moved |= serve_busy_peers();
  return moved;
}

}  // namespace belay::channel
