#include "transport/shm/shm_transport.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace belay::transport {

// The segment: mailboxes; for each rank the places of those that opened a ring to it; ring heads; rings.
struct ShmTransport::Geometry {
  static constexpr std::size_t kRingBytesPerRank = 2 << 20;
  static constexpr std::size_t kLargestRing = 256 << 10;
  static constexpr std::size_t kSmallestRing = 16 << 10;

  explicit Geometry(std::size_t ranks)
      : ring(std::clamp(std::bit_floor(kRingBytesPerRank / ranks), kSmallestRing, kLargestRing)),
        fragment(std::min<std::size_t>(ring / 4, 8 << 10)),
        ring_stride(ring + fragment + arch::kPageSize),
        openers(ranks * sizeof(Mailbox)),
        heads(whole_pages(openers + ranks * ranks * sizeof(std::uint32_t))),
        rings(whole_pages(heads + ranks * ranks * sizeof(RingHead))),
        end(rings + ranks * ranks * ring_stride) {}

  static std::size_t whole_pages(std::size_t bytes) { return (bytes + arch::kPageSize - 1) & ~(arch::kPageSize - 1); }

  std::size_t ring, fragment, ring_stride;
  std::size_t openers, heads, rings, end;
};

std::size_t ShmTransport::segment_bytes(std::size_t ranks) { return Geometry(ranks).end; }

ShmTransport::ShmTransport(std::byte* segment, std::span<const int> ranks, int rank, bool single_copy)
    : segment_(segment),
      mailboxes_(reinterpret_cast<Mailbox*>(segment)),
      first_rank_(ranks.front()),
      single_copy_(single_copy),
      places_(ranks.back() - ranks.front() + 1),
      neighbours_(ranks.size()) {
  for (std::size_t at = 0; at < ranks.size(); ++at) {
    places_[ranks[at] - first_rank_] = at;
    neighbours_[at].rank = ranks[at];
    neighbours_[at].mailbox = &mailboxes_[at];
  }
  self_ = place(neighbour(rank));
  senders_.reserve(ranks.size());
  arch::syscall(SYS_getrandom, &token_, sizeof token_, 0);
  Mailbox& own = mailboxes_[self_];
  own.pid = static_cast<int>(arch::syscall(SYS_getpid));
  own.token_address = reinterpret_cast<std::uintptr_t>(&token_);
  own.token = token_;
}

Limits ShmTransport::limits() const {
  const Geometry geometry(neighbours_.size());
  return {.frame = geometry.fragment + 2 * arch::kCacheLine,
          .fragment = geometry.fragment,
          .eager = std::min<std::size_t>(geometry.ring / 2, 128 << 10),
          .must_fetch = false};
}

ShmTransport::RingHead& ShmTransport::head(std::size_t from, std::size_t to) const {
  const std::size_t ranks = neighbours_.size();
  return reinterpret_cast<RingHead*>(segment_ + Geometry(ranks).heads)[to * ranks + from];
}

std::byte* ShmTransport::ring_memory(std::size_t from, std::size_t to) const {
  const Geometry geometry(neighbours_.size());
  return segment_ + geometry.rings + (to * neighbours_.size() + from) * geometry.ring_stride;
}

std::atomic<std::uint32_t>* ShmTransport::openers(std::size_t to) const {
  const std::size_t ranks = neighbours_.size();
  return reinterpret_cast<std::atomic<std::uint32_t>*>(segment_ + Geometry(ranks).openers) + to * ranks;
}

[[gnu::noinline]] void ShmTransport::open_writer(Neighbour& to) {
  to.writer = RingWriter(ring_memory(self_, place(to)), Geometry(neighbours_.size()).ring / RingEnd::kLine,
                         &head(self_, place(to)).consumed);
  openers(place(to))[to.mailbox->rings_opened.fetch_add(1)].store(self_ + 1, std::memory_order_release);
}

[[gnu::noinline]] void ShmTransport::open_readers() {
  // An opener takes its slot before it fills it. One that died between the two must not hide those behind it.
  const std::uint32_t opened = mailboxes_[self_].rings_opened.load(std::memory_order_acquire);
  for (std::uint32_t slot = 0; slot < opened; ++slot) {
    const std::uint32_t opener = openers(self_)[slot].load(std::memory_order_acquire);
    if (opener == 0 || neighbours_[opener - 1].reader) continue;
    const std::size_t from = opener - 1;
    neighbours_[from].reader = RingReader(ring_memory(from, self_), Geometry(neighbours_.size()).ring / RingEnd::kLine,
                                          &head(from, self_).consumed);
    senders_.push_back(&neighbours_[from]);
  }
}

std::byte* ShmTransport::reserve(int peer, std::size_t bytes) {
  Neighbour& to = neighbour(peer);
  if (!to.writer) [[unlikely]]
    open_writer(to);
  return to.writer.reserve(bytes);
}

void ShmTransport::fill(int peer, std::byte* to, const std::byte* from, std::size_t bytes) {
  neighbour(peer).filler.fill(to, from, bytes);
}

void ShmTransport::commit(int peer, std::size_t bytes) {
  Neighbour& to = neighbour(peer);
  to.writer.commit(bytes);
  to.mailbox->doorbell.ring();
}

bool ShmTransport::poll(Inlet& inlet) {
  if (mailboxes_[self_].rings_opened.load(std::memory_order_relaxed) != senders_.size()) [[unlikely]]
    open_readers();
  bool moved = false;
  for (Neighbour* from : senders_) {
    std::span<const std::byte> frame = from->reader.front();
    if (!frame.data()) continue;
    do {
      inlet.on_frame(from->rank, frame.data(), frame.size());
      from->reader.pop(frame.size());
    } while (std::exchange(inlet.expects_more, false) && (frame = from->reader.front()).data());
    from->mailbox->doorbell.ring();  // it may be waiting for room
    moved = true;
  }
  if (!transferring_.empty()) [[unlikely]]
    moved |= advance_transfers(inlet);
  return moved;
}

bool ShmTransport::reachable(Neighbour& neighbour) {
  const Mailbox& theirs = *neighbour.mailbox;
  if (!neighbour.reachable) {
    neighbour.reachable = single_copy_ && can_copy_from(theirs.pid, theirs.token_address, theirs.token);
  }
  return *neighbour.reachable;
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

bool ShmTransport::advance_fetch(Neighbour& from, Inlet& inlet) {
  const Fetch fetch = from.fetches->front();
  SharedCopy& copy = head(place(from), self_).copy;
  // When both send, neither can help with the other's copy. Up to this length two cached copies then beat the kernel's.
  constexpr std::size_t kLongestExchangeByRing = 512 << 10;
  const bool ring_is_faster = from.offers != 0 && fetch.bytes <= kLongestExchangeByRing;
  if (from.copying || (!ring_is_faster && reachable(from))) {
    if (!std::exchange(from.copying, true)) copy.open(fetch.from, fetch.into, fetch.bytes);
    const bool moved = copy.read_chunk(from.mailbox->pid);
    if (!copy.finished()) return moved;
  }
  const bool succeeded = std::exchange(from.copying, false) && !copy.failed();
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
    if (!moved && other.offers != 0 && head(self_, place(other)).copy.write_chunk(other.mailbox->pid)) {
      other.mailbox->doorbell.ring();
      moved = true;
    }
    ++at;
  }
  return moved;
}

}  // namespace belay::transport
