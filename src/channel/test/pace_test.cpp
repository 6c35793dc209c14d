#include <gtest/gtest.h>

#include <algorithm>
#include <array>

#include "channel/endpoint.h"
#include "channel/test/network.h"

namespace belay::channel::sim {
namespace {

// Rank 1 sends medium messages to rank 0, each when the last is done.
class Pace : public testing::Test {
 protected:
  static constexpr std::size_t kBytes = 1100;
  static constexpr int kRoom = 10;  // messages

  Pace() {
    while (!network_ || network_->port(0)->limits().frame > kBytes) network_.emplace(2, random_);
    receiver_.attach({1, kHosts, network_->port(0)});
    sender_.attach({1, kHosts, network_->port(1)});
    receiver_.resume();
    sender_.resume();
  }

  // Returns whether it is done after both have long had nothing else to do.
  bool settles(const Operation& operation) {
    for (int round = 0; round < 200; ++round) receiver_.poll(), sender_.poll();
    return operation.done;
  }

  bool send_next() {
    out_.fill(static_cast<char>(sent_++));
    send_.buffer = Buffer::of(out_.data(), kBytes);
    send_.envelope.source = 1;
    sender_.start(send_);
    return settles(send_);
  }

  void receive_next() {
    std::array<char, kBytes> in{};
    Receive receive;
    receive.buffer = Buffer::of(in.data(), kBytes);
    receive.envelope.source = 1;
    receiver_.start(receive);
    ASSERT_TRUE(settles(receive));
    EXPECT_EQ(std::ranges::count(in, static_cast<char>(received_++)), kBytes);
  }

  static constexpr std::array kHosts{0, 0};
  std::minstd_rand random_;
  std::optional<Network> network_;
  Endpoint receiver_{0, 2, kRoom* kBytes};
  Endpoint sender_{1, 2};
  std::array<char, kBytes> out_{};
  Send send_;
  int sent_ = 0;
  int received_ = 0;
};

TEST_F(Pace, ASenderRunsAheadOnlyAsFarAsItsReceiverHasRoom) {
  for (int lap = 0; lap < 2; ++lap) {
    for (int message = 0; message < kRoom; ++message) ASSERT_TRUE(send_next());
    ASSERT_FALSE(send_next());
    while (received_ < sent_) ASSERT_NO_FATAL_FAILURE(receive_next());
    ASSERT_TRUE(send_.done);
  }
}

}  // namespace
}  // namespace belay::channel::sim
