// The segments that ranks share, with a thread for each process.
#include <gtest/gtest.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>
#include <memory>
#include <thread>
#include <vector>

#include "control/event_board.h"
#include "transport/shm/shm_transport.h"

namespace belay {
namespace {

class Segment {
 public:
  explicit Segment(std::size_t bytes)
      : bytes_(bytes), memory_(mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0)) {}
  Segment(const Segment&) = delete;
  ~Segment() { munmap(memory_, bytes_); }
  std::byte* get() const { return static_cast<std::byte*>(memory_); }

 private:
  std::size_t bytes_;
  void* memory_;
};

constexpr std::array kRanks{0, 1, 2};
constexpr std::size_t kBulkBytes = 3 << 20;

// Sends every other rank numbered frames for several laps of the ring, and then a ticket for a long payload. It sleeps
// on its doorbell whenever nothing moves.
class Rank final : public transport::Inlet {
 public:
  static constexpr int kFrames = 1500;

  Rank(const Segment& segment, int rank)
      : rank_(rank), transport_(segment.get(), kRanks, rank, true), payload_(kBulkBytes, std::byte(rank + 1)) {}

  void run() {
    while (ended_ < 2 * (kRanks.size() - 1) || owes_frames()) {
      bool moved = transport_.poll(*this);
      for (const int peer : kRanks) moved |= peer != rank_ && send_next(peer);
      if (!moved && transport_.doorbell().arm()) transport_.doorbell().sleep(1'000'000);
    }
  }

  int faults = 0;

 private:
  struct Peer {
    int sent = 0;
    int received = 0;
    bool fetched = false;
    transport::Ticket ticket;
    std::vector<std::byte> payload = std::vector<std::byte>(kBulkBytes);
  };

  bool owes_frames() const {
    return std::ranges::any_of(kRanks, [&](int peer) { return peer != rank_ && peers_[peer].sent < kFrames + 2; });
  }

  std::vector<std::byte> frame(int sender, int number) const {
    const std::size_t bytes = 1 + std::size_t{7919} * number % (number % 8 == 0 ? transport_.limits().fragment : 100);
    return std::vector<std::byte>(bytes, std::byte(number + sender));
  }

  // The frames, the ticket, and the word that the peer's payload has arrived.
  bool send_next(int peer) {
    Peer& to = peers_[peer];
    if (to.sent > kFrames + (to.fetched ? 1 : 0)) return false;
    std::vector<std::byte> bytes = to.sent < kFrames ? frame(rank_, to.sent) : std::vector<std::byte>(sizeof to.ticket);
    std::byte* room = transport_.reserve(peer, bytes.size());
    if (!room) return false;
    if (to.sent == kFrames) {
      to.ticket = transport_.offer(peer, payload_.data(), kBulkBytes).value_or(transport::Ticket{});
      std::memcpy(bytes.data(), &to.ticket, sizeof to.ticket);
    }
    std::memcpy(room, bytes.data(), bytes.size());
    transport_.commit(peer, bytes.size());
    ++to.sent;
    return true;
  }

  void on_frame(int peer, const std::byte* bytes, std::size_t length) override {
    Peer& from = peers_[peer];
    const int number = from.received++;
    if (number < kFrames) {
      const std::vector<std::byte> wanted = frame(peer, number);
      faults += length != wanted.size() || std::memcmp(bytes, wanted.data(), length) != 0;
    } else if (number == kFrames) {
      transport::Ticket ticket;
      std::memcpy(&ticket, bytes, sizeof ticket);
      ticket.first == 0 ? on_fetched(&from, false)
                        : transport_.fetch(peer, ticket, from.payload.data(), kBulkBytes, &from);
    } else {
      if (from.ticket.first != 0) transport_.retire(peer, from.ticket);
      ++ended_;
    }
  }

  // A transport may decline, and the kernel may forbid the copy.
  void on_fetched(void* cookie, bool succeeded) override {
    Peer& from = *static_cast<Peer*>(cookie);
    faults += succeeded && from.payload != std::vector(kBulkBytes, std::byte(&from - peers_.data() + 1));
    from.fetched = true;
    ++ended_;
  }

  int rank_;
  transport::ShmTransport transport_;
  std::vector<std::byte> payload_;
  std::array<Peer, kRanks.size()> peers_;
  std::size_t ended_ = 0;
};

TEST(SharedMemory, CarriesFramesAndPayloadsBetweenThreads) {
  const Segment segment(transport::ShmTransport::segment_bytes(kRanks.size()));
  std::vector<std::unique_ptr<Rank>> ranks;
  ranks.reserve(kRanks.size());
  for (const int rank : kRanks) ranks.push_back(std::make_unique<Rank>(segment, rank));
  {
    const std::jthread others[] = {std::jthread(&Rank::run, ranks[1].get()), std::jthread(&Rank::run, ranks[2].get())};
    ranks[0]->run();
  }
  for (const auto& rank : ranks) EXPECT_EQ(rank->faults, 0);
}

TEST(EventBoard, ARoundThatIsStableHoldsEveryEventBeforeItsStamp) {
  using control::EventBoard;
  constexpr std::uint64_t kEvents = 3 * EventBoard::kRingEvents;
  const Segment segment(EventBoard::bytes_for(1));
  auto& board = *reinterpret_cast<EventBoard*>(segment.get());
  std::atomic<std::uint64_t> logged = 0;
  const std::jthread rank([&] {
    EventBoard::Slot& slot = board.slot(0);
    for (std::uint64_t number = 0; number < kEvents; ++number) {
      slot.ring[number % EventBoard::kRingEvents] = {.value = number};
      slot.written.store(number + 1);
      board.mark_dirty();
      if (number % 500 != 0) continue;
      for (const std::uint64_t stamp = board.stamp(); !board.stable(stamp);) std::this_thread::yield();
      EXPECT_GT(logged.load(std::memory_order_relaxed), number);
    }
  });
  std::vector<Event> events;
  for (; events.size() < kEvents; std::this_thread::yield()) {
    if (!board.dirty()) continue;
    const std::uint64_t round = board.begin_round();
    board.collect(0, events);
    logged.store(events.size(), std::memory_order_relaxed);
    board.set_stable(round);
  }
  for (std::uint64_t number = 0; number < kEvents; ++number) ASSERT_EQ(events[number].value, number);
}

}  // namespace
}  // namespace belay
