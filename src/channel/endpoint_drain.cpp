// Emptying the transports for a checkpoint, and attaching others.
//
// A quiesced rank sends a `flush` behind its last frame to each peer of its group, or of the job if all take part, and
// is quiet when all have answered. It goes on answering others' flushes until it is told that every rank is quiet; so
// nothing is counted centrally. Frames that arrive meanwhile go to the inbox unread: acting on them would send more,
// and write to user buffers.
#include "channel/endpoint.h"

namespace belay::channel {

void Endpoint::quiesce(Drain drain) {
  quiesced_ = true;
  drain_ = drain;
  ++flush_round_;
  unflushed_peers_ = 0;
  for (Peer* to : known_peers_) {
    if (to->stream) to->stream->saving_too.reset();
    to->owes_flush = to->awaits_flushed = to->rank != rank_ && (drain == Drain::job || !to->stream);
    if (!to->owes_flush) continue;
    ++unflushed_peers_;
    mark_busy(*to);
  }
}

// A rank of this host may write straight into a fetch's buffer, which must stand still for an image. A recovery waits
// for no fetch from another group: its sender may have died half way, and will send it again from the log.
bool Endpoint::quiet() const {
  return unflushed_peers_ == 0 && fetches_in_group_ == 0 && (logged_near_fetches_ == 0 || drain_ == Drain::recovery);
}

void Endpoint::count_fetch(const Peer& from, int change) {
  if (!from.stream) {
    fetches_in_group_ += change;
  } else if (from.transport == routes_.near) {
    logged_near_fetches_ += change;
  }
}

bool Endpoint::poll_quiesced() {
  bool moved = routes_.near && routes_.near->poll(*this);
  if (routes_.far) moved |= routes_.far->poll(*this);
  for (Peer& to : busy_) moved |= serve_flush(to);
  return moved;
}

[[gnu::noinline]] void Endpoint::keep_for_later(int rank, const std::byte* frame, std::size_t bytes) {
  inbox_.push_back({rank, std::string(reinterpret_cast<const char*>(frame), bytes)});
}

bool Endpoint::serve_flush(Peer& to) {
  const Header flush{FrameKind::flush, 0, 0, flush_round_};
  const bool asked = to.owes_flush && write_frame(to, &flush, sizeof flush);
  if (asked) to.owes_flush = false;
  if (!to.owes_flushed) return asked;
  const std::string flushed = flushed_frame(to);
  const bool answered = write_frame(to, flushed.data(), flushed.size());
  if (answered) to.owes_flushed.reset();
  return asked || answered;
}

void Endpoint::on_flush_frame(Peer& from, const std::byte* frame, std::size_t bytes) {
  const auto header = load_frame<Header>(frame);
  if (header.kind == FrameKind::flush) {
    from.owes_flushed = header.number;
    mark_busy(from);
  } else if (header.number == flush_round_ && std::exchange(from.awaits_flushed, false)) {
    --unflushed_peers_;
    on_flushed(from, frame + sizeof header, bytes - sizeof header);
  }
}

void Endpoint::attach(const Routes& routes) {
  routes_ = routes;
  unflushed_peers_ = fetches_in_group_ = logged_near_fetches_ = 0;
  for (Peer* known : known_peers_) {
    known->owes_flush = known->awaits_flushed = false;
    known->owes_flushed.reset();
    route(*known);
  }
  if (logging_) forget_transit();
}

void Endpoint::resume() {
  quiesced_ = false;
  for (Peer* known : known_peers_) known->owes_flush = false;
  for (const Fetched& fetch : std::exchange(fetched_, {})) end_fetch(*fetch.message, fetch.succeeded);
  for (const InboxFrame& frame : std::exchange(inbox_, {})) {
    dispatch(peer(frame.peer), reinterpret_cast<const std::byte*>(frame.bytes.data()), frame.bytes.size());
  }
  if (logging_) admit_stalled();
}

}  // namespace belay::channel
