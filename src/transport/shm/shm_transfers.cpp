// Long payloads on the built-in transport. shared_copy.h has the design.
#include <utility>

#include "arch/copy.h"
#include "arch/stream.h"
#include "transport/shm/shm_transport.h"

namespace belay::transport {
namespace {

// A chunk's frame begins with where it goes, and has its payload on the next cache line.
constexpr std::size_t kChunkHeaderBytes = RingEnd::kLine - sizeof(RingEnd::Word);

// A side that attends takes a few microseconds for a chunk. Going on alone too soon would be slower than waiting.
constexpr std::uint64_t kPatience = 12 * arch::kTicksPerMicrosecond;
// Where ranks share cores it may only be waiting for its turn, and others use the time.
constexpr std::uint64_t kCrowdedPatience = 1000 * arch::kTicksPerMicrosecond;

}  // namespace

bool ShmTransport::has_waited_enough(std::uint64_t& since) const {
  const std::uint64_t now = arch::ticks();
  if (since == 0) since = now;
  return now - since > (crowd_.in_use() ? kCrowdedPatience : kPatience);
}

bool ShmTransport::reachable(Neighbour& neighbour) {
  const Mailbox& theirs = *neighbour.mailbox;
  if (!neighbour.reachable) {
    neighbour.reachable = single_copy_ && can_copy_from(theirs.pid, theirs.token_address, theirs.token);
  }
  return *neighbour.reachable;
}

bool ShmTransport::copy(int peer, Way way, std::byte* here, std::uintptr_t there, std::size_t bytes) {
  return reaches(peer) &&
         copy_with(neighbour(peer).mailbox->pid, way, reinterpret_cast<std::uintptr_t>(here), there, bytes);
}

void ShmTransport::list_transfer(Neighbour& neighbour) {
  if (!std::exchange(neighbour.in_transfer, true)) transferring_.push_back(&neighbour);
}

std::optional<Ticket> ShmTransport::offer(int peer, const std::byte* payload, std::size_t /*bytes*/) {
  Neighbour& to = neighbour(peer);
  if (!reachable(to)) return {};
  ++to.offers;
  list_transfer(to);
  return Ticket{reinterpret_cast<std::uintptr_t>(payload)};
}

void ShmTransport::retire(int peer, Ticket /*ticket*/) { --neighbour(peer).offers; }

void ShmTransport::fetch(int peer, Ticket ticket, std::byte* into, std::size_t bytes, void* cookie) {
  Neighbour& from = neighbour(peer);
  if (!from.fetches) from.fetches = std::make_unique<std::deque<Fetch>>();
  from.fetches->push_back({ticket.first, into, bytes, cookie});
  list_transfer(from);
}

bool ShmTransport::advance_offer(Neighbour& to) {
  SharedCopy& copy = head(self_, place(to)).copy;
  if (!copy.has_chunks()) return false;
  if (std::byte* room = to.lane.reserve(kChunkHeaderBytes + geometry_.longest_fragment)) {
    to.full_since = 0;
    const std::optional<SharedCopy::Chunk> chunk = copy.claim_first();
    if (!chunk) return false;
    const auto* from = reinterpret_cast<const std::byte*>(chunk->from);
    streams(to.rank, chunk->bytes) ? arch::stream_bytes(room + kChunkHeaderBytes, from, chunk->bytes)
                                   : arch::copy_bytes(room + kChunkHeaderBytes, from, chunk->bytes);
    std::memcpy(room, &chunk->to, sizeof chunk->to);
    to.lane.commit(kChunkHeaderBytes + chunk->bytes, RingEnd::kMark);
    return true;
  }
  if (!has_waited_enough(to.full_since) || !copy.copy_by_kernel(to.mailbox->pid, Way::to_peer)) return false;
  to.mailbox->doorbell.ring();
  return true;
}

void ShmTransport::take_chunk(Neighbour& from, const RingReader::Frame& frame) {
  std::byte* to = nullptr;
  std::memcpy(&to, frame.data(), sizeof to);
  arch::copy_bytes(to, frame.data() + kChunkHeaderBytes, frame.bytes() - kChunkHeaderBytes);
  from.copied_by_ring += frame.bytes() - kChunkHeaderBytes;
  from.silent_since = 0;
}

bool ShmTransport::advance_fetch(Neighbour& from, Inlet& inlet) {
  const Fetch fetch = from.fetches->front();
  SharedCopy& copy = head(place(from), self_).copy;
  if (from.copying || reachable(from)) {
    bool moved = !std::exchange(from.copying, true);
    if (moved) {
      from.copied_by_ring = 0;
      copy.open(fetch.from, fetch.into, fetch.bytes,
                fragment_for(fetch.bytes, geometry_.fragment, geometry_.longest_fragment));
      from.mailbox->doorbell.ring();
    } else if (has_waited_enough(from.silent_since) && !from.reader.front()) {
      moved = copy.copy_by_kernel(from.mailbox->pid, Way::from_peer);
    }
    if (from.copied_by_ring + copy.copied_by_kernel() != fetch.bytes) return moved;
  }
  const bool succeeded = std::exchange(from.copying, false) && !copy.failed();
  from.silent_since = 0;
  from.fetches->pop_front();
  inlet.on_fetched(fetch.cookie, succeeded);
  return true;
}

[[gnu::noinline]] bool ShmTransport::advance_transfers(Inlet& inlet) {
  bool moved = false;
  for (std::size_t at = 0; at < transferring_.size();) {  // the inlet may add to the list
    Neighbour& other = *transferring_[at];
    if (other.fetches && !other.fetches->empty()) {
      moved |= advance_fetch(other, inlet);
    } else if (other.offers == 0) {
      other.in_transfer = false;
      transferring_[at] = transferring_.back();
      transferring_.pop_back();
      continue;
    }
    if (other.offers != 0) moved |= advance_offer(other);
    ++at;
  }
  return moved;
}

}  // namespace belay::transport
