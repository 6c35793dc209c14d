#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <array>
#include <vector>

#include "transport/backend/gathering_account.h"
#include "transport/backend/wire_format.h"

namespace belay::transport {
namespace {

using Words = std::array<std::uint32_t, FrameHead::kWords + 2>;

// Returns the length of the message, having checked that the frame comes through.
std::size_t pass(const Words& frame, FrameHead& sender, FrameHead& receiver) {
  std::byte sent[sizeof frame];
  std::memcpy(sent, frame.data(), sizeof frame);
  std::byte* message = sent;
  const int tag = sender.squeeze(message);
  EXPECT_LT(tag, FrameHead::kTags);
  const std::size_t bytes = std::end(sent) - message;

  std::byte slot[FrameHead::kBytes + sizeof frame] = {};
  std::byte* start = slot + FrameHead::kBytes;
  const std::byte* const end = std::copy_n(message, bytes, start);
  receiver.expand(tag, start);
  EXPECT_EQ(end - start, sizeof frame);
  EXPECT_EQ(std::memcmp(start, frame.data(), sizeof frame), 0);
  return bytes;
}

RC_GTEST_PROP(FrameHead, SpellsOutOnlyTheWordsThatChangedByMoreThanOne, ()) {
  FrameHead sender;
  FrameHead receiver;
  Words frame{};
  const auto changes = rc::gen::oneOf(rc::gen::inRange(-3, 4), rc::gen::arbitrary<int>());
  for (const auto& change :
       *rc::gen::container<std::vector<std::array<int, 8>>>(rc::gen::container<std::array<int, 8>>(changes))) {
    std::size_t expected = sizeof frame - FrameHead::kBytes;
    for (int i = 0; i < std::ssize(frame); ++i) {
      frame[i] += change[i];
      if (i < FrameHead::kWords && (change[i] < -1 || change[i] > 1)) expected += sizeof frame[i];
    }
    RC_ASSERT(pass(frame, sender, receiver) == expected);
  }
}

constexpr std::int64_t kMessageTicks = 1600;

struct Runs {
  int gathered = 0;
  std::int64_t waited = 0;
};

// A program that again and again starts `frames` sends to one peer, and polls `ticks` later.
Runs play(GatheringAccount& account, int runs, int frames, std::int64_t ticks) {
  Runs result;
  for (int run = 0; run < runs; ++run) {
    if (!account.in_credit()) {
      for (int frame = 1; frame < frames; ++frame) account.forgo();
      continue;
    }
    account.begin(0);
    for (int frame = 2; frame < frames; ++frame) account.share();
    account.end(ticks);
    ++result.gathered;
    result.waited += ticks;
  }
  return result;
}

TEST(GatheringAccount, AProgramThatWaitsForItsSendsAlwaysGathers) {
  GatheringAccount account(kMessageTicks);
  EXPECT_EQ(play(account, 1000, 8, 2000).gathered, 1000);
}

TEST(GatheringAccount, AProgramThatComputesAfterItsSendsLosesLittleWhateverItEarnedBefore) {
  GatheringAccount account(kMessageTicks);
  play(account, 100000, 64, 2000);
  constexpr int kRuns = 100000;
  constexpr int kFrames = 8;
  constexpr std::int64_t kComputing = 3'000'000;
  EXPECT_LT(play(account, kRuns, kFrames, kComputing).waited,
            std::int64_t{kRuns} * kFrames * kMessageTicks / 16 + kComputing);
}

TEST(GatheringAccount, GatheringBeginsAgainAfterOneLongWait) {
  GatheringAccount account(kMessageTicks);
  play(account, 1, 64, 3'000'000);
  EXPECT_FALSE(account.in_credit());
  EXPECT_GT(play(account, 1000, 64, 2000).gathered, 500);
}

}  // namespace
}  // namespace belay::transport
