#include "channel/endpoint.h"

#include <algorithm>

namespace belay::channel {

Endpoint::Endpoint(int rank, int size, std::size_t early_bytes_limit)
    : rank_(rank), peers_(size), loopback_(rank), early_bytes_limit_(early_bytes_limit) {}

Endpoint::~Endpoint() {
  while (!spare_inbounds_.empty()) delete &spare_inbounds_.pop_front();
}

Peer& Endpoint::make_peer(int rank) {
  peers_[rank] = std::make_unique<Peer>();
  Peer& made = *peers_[rank];
  made.rank = rank;
  known_peers_.push_back(&made);
  route(made);
  return made;
}

void Endpoint::route(Peer& peer) {
  peer.remote = routes_.hosts[peer.rank] != routes_.hosts[rank_];
  peer.transport = peer.rank == rank_ ? &loopback_ : routes_.near && !peer.remote ? routes_.near : routes_.far;
  const transport::Limits limits = peer.transport->limits();
  // A message that would fill two frames flows better in pieces, since its receiver then starts sooner.
  peer.longest_whole = std::min({limits.frame - sizeof(EnvelopeFrame), 3 * limits.fragment / 2, limits.eager});
  peer.longest_fragment = (limits.frame - kDataHeaderBytes) / kPieceAlignment * kPieceAlignment;
  peer.fragment = std::min(limits.fragment / kPieceAlignment * kPieceAlignment, peer.longest_fragment);
  peer.eager = limits.eager;
  peer.must_fetch = limits.must_fetch;
  peer.may_hold = peer.transport == routes_.far;
  peer.warm = !peer.may_hold;
  if (logging_ && !peer.stream && settings_.groups[peer.rank] != settings_.groups[rank_]) {
    peer.stream = std::make_unique<Stream>(log_memory_);
  }
  peer.lane = nullptr;
}

[[gnu::noinline]] void Endpoint::dispatch(Peer& from, const std::byte* frame, std::size_t bytes) {
  const auto header = load_frame<Header>(frame);
  switch (header.kind) {
    case FrameKind::whole: return on_whole(from, frame, bytes);
    case FrameKind::begin:
    case FrameKind::offer: return on_begin(from, load_frame<BeginFrame>(frame));
    case FrameKind::data: return on_data(from, frame, bytes);
    case FrameKind::pull: return on_pull(from, header);
    case FrameKind::done:
    case FrameKind::revoked: return on_answer(from, header);
    case FrameKind::revoke: return on_revoke(from, load_frame<EnvelopeFrame>(frame));
    case FrameKind::pace: from.asks_for_pause = header.flags & kPause; return;
    case FrameKind::flush:
    case FrameKind::flushed: return on_flush_frame(from, frame, bytes);
    case FrameKind::have:
    case FrameKind::trim: return on_set(from, frame, bytes);
  }
}

bool Endpoint::has_chores() {
  if (!busy_.empty() || resends_ != 0) return true;
  return std::any_of(known_peers_.begin(), known_peers_.end(), [](const Peer* peer) {
    if (peer->stream && peer->stream->now.told && !peer->stream->now.heard) return true;
    return peer->may_hold && peer->transport->holds_frames(peer->rank);
  });
}

}  // namespace belay::channel
