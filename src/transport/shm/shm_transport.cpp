#include "transport/shm/shm_transport.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace belay::transport {

namespace {

constexpr std::size_t kRingBytesPerRank = 2 << 20;
constexpr std::size_t kLargestRing = 256 << 10;
constexpr std::size_t kSmallestRing = 16 << 10;

constexpr std::size_t kLongestExpectedFrame = 7 * RingEnd::kLine;
constexpr std::size_t kLongestFrameInRun = 2048;
constexpr unsigned kShortestRun = 4;
constexpr std::size_t kFetchedAhead = 8 * RingEnd::kLine;
constexpr std::uint64_t kTicksPerLine = arch::kTicksPerMicrosecond / 100;  // of a writer that nobody disturbs
constexpr std::uint64_t kLongestLeftAlone = 4 * arch::kTicksPerMicrosecond;

std::size_t whole_pages(std::size_t bytes) { return (bytes + arch::kPageSize - 1) & ~(arch::kPageSize - 1); }

}  // namespace

ShmTransport::Geometry::Geometry(std::size_t ranks)
    : ring(std::clamp(std::bit_floor(kRingBytesPerRank / ranks), kSmallestRing, kLargestRing)),
      fragment(std::min<std::size_t>(ring / 4, 8 << 10)),
      longest_fragment(std::min<std::size_t>(ring / 4, 32 << 10)),
      ring_stride(ring + longest_fragment + arch::kPageSize),
      openers(ranks * sizeof(Mailbox)),
      heads(whole_pages(openers + ranks * ranks * sizeof(std::uint32_t))),
      rings(whole_pages(heads + ranks * ranks * sizeof(RingHead))),
      end(rings + ranks * ranks * ring_stride) {}

std::size_t ShmTransport::segment_bytes(std::size_t ranks) { return Geometry(ranks).end; }

ShmTransport::ShmTransport(std::byte* segment, std::span<const int> ranks, int rank, bool single_copy)
    : geometry_(ranks.size()),
      segment_(segment),
      mailboxes_(reinterpret_cast<Mailbox*>(segment)),
      self_(std::ranges::lower_bound(ranks, rank) - ranks.begin()),
      crowd_({mailboxes_, ranks.size()}, mailboxes_[self_]),
      first_rank_(ranks.front()),
      single_copy_(single_copy),
      places_(ranks.back() - ranks.front() + 1),
      neighbours_(ranks.size()) {
  for (std::size_t at = 0; at < ranks.size(); ++at) {
    places_[ranks[at] - first_rank_] = at;
    neighbours_[at].rank = ranks[at];
    neighbours_[at].mailbox = &mailboxes_[at];
  }
  senders_.reserve(ranks.size());
  arch::syscall(SYS_getrandom, &token_, sizeof token_, 0);
  Mailbox& own = mailboxes_[self_];
  own.pid = static_cast<int>(arch::syscall(SYS_getpid));
  own.token_address = reinterpret_cast<std::uintptr_t>(&token_);
  own.token = token_;
}

Limits ShmTransport::limits() const {
  return {.frame = geometry_.longest_fragment + 2 * arch::kCacheLine,
          .fragment = geometry_.fragment,
          .eager = std::min<std::size_t>(geometry_.ring / 2, 128 << 10),
          .must_fetch = false};
}

ShmTransport::RingHead& ShmTransport::head(std::size_t from, std::size_t to) const {
  const std::size_t ranks = neighbours_.size();
  return reinterpret_cast<RingHead*>(segment_ + geometry_.heads)[to * ranks + from];
}

std::byte* ShmTransport::ring_memory(std::size_t from, std::size_t to) const {
  return segment_ + geometry_.rings + (to * neighbours_.size() + from) * geometry_.ring_stride;
}

// No frame reaches the second half of the slack's last page.
Echo& ShmTransport::echo(std::size_t from, std::size_t to) const {
  return *reinterpret_cast<Echo*>(ring_memory(from, to) + geometry_.ring_stride - arch::kPageSize / 4);
}

std::atomic<std::uint32_t>* ShmTransport::openers(std::size_t to) const {
  const std::size_t ranks = neighbours_.size();
  return reinterpret_cast<std::atomic<std::uint32_t>*>(segment_ + geometry_.openers) + to * ranks;
}

[[gnu::noinline]] void ShmTransport::open_writer(Neighbour& to) {
  to.lane = {{ring_memory(self_, place(to)), geometry_.ring, &head(self_, place(to)).progress}, &to.mailbox->doorbell};
  openers(place(to))[to.mailbox->rings_opened.fetch_add(1)].store(self_ + 1, std::memory_order_release);
}

[[gnu::noinline]] void ShmTransport::open_readers() {
  // An opener takes its slot before it fills it. One that died between the two must not hide those behind it.
  const std::uint32_t opened = mailboxes_[self_].rings_opened.load(std::memory_order_acquire);
  for (std::uint32_t slot = 0; slot < opened; ++slot) {
    const std::uint32_t opener = openers(self_)[slot].load(std::memory_order_acquire);
    if (opener == 0 || neighbours_[opener - 1].reader) continue;
    const std::size_t from = opener - 1;
    neighbours_[from].reader = RingReader(ring_memory(from, self_), geometry_.ring, &head(from, self_).progress);
    neighbours_[from].echo = &echo(from, self_);
    senders_.push_back(&neighbours_[from]);
  }
}

Lane* ShmTransport::lane(int peer) {
  Neighbour& to = neighbour(peer);
  if (!to.lane.ring) [[unlikely]]
    open_writer(to);
  return &to.lane;
}

std::byte* ShmTransport::reserve(int peer, std::size_t bytes) {
  std::byte* room = lane(peer)->reserve(bytes);
  if (room && bytes >= kLongFill) {  // the two lines that commit() writes can come during the copy
    arch::prefetch_for_write(room);
    arch::prefetch_for_write(room + RingEnd::footprint(bytes));
  }
  return room;
}

void ShmTransport::commit(int peer, std::size_t bytes) { neighbour(peer).lane.commit(bytes); }

bool ShmTransport::is_far(int peer) {
  Neighbour& to = neighbour(peer);
  return to.lane.ring && to.distance.is_far(echo(self_, place(to)));
}

[[gnu::always_inline]] inline void ShmTransport::take_frame(Neighbour& from, RingReader::Frame frame, Inlet& inlet) {
  if (frame.marked()) [[unlikely]] {
    take_chunk(from, frame);
  } else {
    inlet.on_frame(from.rank, frame.data(), frame.bytes());
  }
  const std::uint64_t taken = from.reader.pop(frame);
  // A ring that is hardly used keeps to its first page.
  if (taken >= arch::kPageSize) from.echo->store(taken, std::memory_order_relaxed);
}

// A reader on the heels of a busy writer takes each line away while it is being written, which slows both to the
// speed of one cache miss a frame. So one that has caught up with a run of short frames leaves the ring alone for a
// moment, and then fetches many lines at once. A rank that is being answered is sending no such run.
[[gnu::noinline]] void ShmTransport::take_run(Neighbour& from, std::size_t stride, Inlet& inlet) {
  const bool short_frames = stride <= kLongestFrameInRun;
  const std::size_t ahead = std::max(kFetchedAhead, stride);
  std::size_t fetched = RingEnd::kLine;
  unsigned wanted = 0;
  while ((wanted = std::exchange(inlet.expects_more, 0)) != 0) {
    const RingReader::Frame frame = from.reader.front();
    if (!frame) break;
    if (short_frames) from.reader.prefetch(std::exchange(fetched, ahead), ahead + stride);
    take_frame(from, frame, inlet);
  }
  const bool answered = std::exchange(from.written_at_last_run, from.lane.ring.written()) != from.lane.ring.written();
  if (answered || !short_frames || wanted < kShortestRun || crowd_.in_use()) return;
  const std::uint64_t rest_of_run = wanted * (stride / RingEnd::kLine + 2) * kTicksPerLine;
  from.left_alone_until = arch::ticks() + std::min(rest_of_run / 2, kLongestLeftAlone);
}

[[gnu::noinline]] bool ShmTransport::is_left_alone(Neighbour& from) {
  const bool early = from.left_alone_until - arch::ticks() <= kLongestLeftAlone;  // cores' clocks may differ
  if (early && from.written_at_last_run == from.lane.ring.written()) return true;
  from.left_alone_until = 0;
  return false;
}

bool ShmTransport::poll(Inlet& inlet) {
  if (mailboxes_[self_].rings_opened.load(std::memory_order_relaxed) != senders_.size()) [[unlikely]]
    open_readers();
  // These lines then come together with the first, rather than after it.
  if (expected_bytes_ - RingEnd::kLine <= kLongestExpectedFrame)
    last_reader_->prefetch(RingEnd::kLine, expected_bytes_ + sizeof(RingEnd::Word));
  bool moved = false;
  for (Neighbour* from : senders_) {
    if (from->left_alone_until != 0 && is_left_alone(*from)) [[unlikely]]
      continue;
    const RingReader::Frame frame = from->reader.front();
    if (!frame) continue;
    from->lane.ring.expect_to_write();  // an answer is likely, and then need not wait for its lines
    take_frame(*from, frame, inlet);
    if (inlet.expects_more != 0) take_run(*from, RingEnd::footprint(frame.bytes()), inlet);
    if (from->reader.writer_waited()) [[unlikely]]
      from->mailbox->doorbell.ring();
    last_reader_ = &from->reader;
    expected_bytes_ = from->left_alone_until == 0 ? frame.bytes() : 0;
    moved = true;
  }
  if (!transferring_.empty()) [[unlikely]]
    moved |= advance_transfers(inlet);
  if (moved) crowd_.note_work();
  return moved;
}

}  // namespace belay::transport
