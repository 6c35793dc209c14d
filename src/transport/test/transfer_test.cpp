// Both ends of a long transfer, in one process, so that the test decides which of them attends.
#include <gtest/gtest.h>

#include <array>
#include <cstdlib>
#include <cstring>
#include <random>

#include "transport/shm/shm_transport.h"

namespace belay::transport {
namespace {

class Transfer : public testing::Test, public Inlet {
 protected:
  static constexpr std::array kRanks{0, 1};

  void on_frame(int peer, const std::byte* frame, std::size_t bytes) override {
    ASSERT_EQ(bytes, sizeof ticket_);
    Ticket ticket;
    std::memcpy(&ticket, frame, bytes);
    receiver_.fetch(peer, ticket, to_.data(), from_.size(), nullptr);
  }
  void on_fetched(void* /*cookie*/, bool succeeded) override { fetched_ = succeeded; }

  void SetUp() override {
    if (!sender_.reaches(1)) GTEST_SKIP() << "this kernel forbids process_vm_readv";
  }

  void begin(std::size_t bytes) {
    from_.resize(bytes);
    for (std::byte& byte : from_) byte = static_cast<std::byte>(random_());
    to_.assign(bytes + 1, kUntouched);
    fetched_.reset();
    ticket_ = sender_.offer(1, from_.data(), bytes).value();
    std::memcpy(sender_.reserve(1, sizeof ticket_), &ticket_, sizeof ticket_);
    sender_.commit(1, sizeof ticket_);
  }

  void expect_arrival() {
    sender_.retire(1, ticket_);
    ASSERT_EQ(fetched_, true);
    ASSERT_EQ(to_.back(), kUntouched);
    ASSERT_TRUE(std::equal(from_.begin(), from_.end(), to_.begin())) << from_.size() << " bytes";
  }

  static std::byte* zeroed_segment() {
    const std::size_t bytes = ShmTransport::segment_bytes(kRanks.size());
    return static_cast<std::byte*>(std::memset(std::aligned_alloc(arch::kPageSize, bytes), 0, bytes));
  }

  static constexpr std::byte kUntouched{0x5a};
  std::mt19937 random_{1};
  std::unique_ptr<std::byte, void (*)(void*)> segment_{zeroed_segment(), std::free};
  ShmTransport sender_{segment_.get(), kRanks, 0, true};
  ShmTransport receiver_{segment_.get(), kRanks, 1, true};
  std::vector<std::byte> from_, to_;
  Ticket ticket_;
  std::optional<bool> fetched_;
};

TEST_F(Transfer, NeedsNothingOfASenderThatStaysAway) {
  begin(3'000'001);
  while (!fetched_) receiver_.poll(*this);
  expect_arrival();
}

TEST_F(Transfer, IsFinishedByTheSenderWhileTheReceiverStaysAway) {
  begin(3'000'001);
  receiver_.poll(*this);
  // All but what waits in the ring, which holds less than a tenth.
  const auto has_arrived_from = [&](std::size_t offset) {
    return std::equal(from_.begin() + offset, from_.end(), to_.begin() + offset);
  };
  while (!has_arrived_from(from_.size() / 10)) sender_.poll(*this);
  while (!fetched_) receiver_.poll(*this);
  expect_arrival();
}

TEST_F(Transfer, ArrivesWholeHoweverTheTwoTakeTurns) {
  for (int round = 0; round < 60; ++round) {
    begin(1 + random_() % (round % 2 == 0 ? 40'000 : 700'000));
    while (!fetched_) {
      ShmTransport& side = random_() % 2 == 0 ? sender_ : receiver_;
      for (unsigned polls = random_() % 2 == 0 ? 1 : random_() % 500; polls > 0; --polls) side.poll(*this);
    }
    expect_arrival();
  }
}

}  // namespace
}  // namespace belay::transport
