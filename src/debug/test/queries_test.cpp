#include "debug/queries.h"

#include <gtest/gtest.h>

#include "control/codec.h"

namespace belay::debug {
namespace {

constexpr std::uint64_t kContext = 8;

// One of two ranks that each wait for a message from anyone.
RankState waiting_rank(int rank, std::uint64_t looks) {
  return {.rank = rank,
          .life = RankState::Life::kJoined,
          .call = "MPI_Recv",
          .waits = {{.call = "MPI_Recv", .looks = looks}},
          .communicators = {{.context = kContext, .rank = rank, .size = 2, .peer_count = 2}},
          .receives = {{.context = kContext, .source = kAnySource, .blocking = true}},
          .whole = true};
}

Ranks deadlocked_with(const RankState& second) {
  const Look later = decode_look({control::encode(waiting_rank(0, 2)), control::encode(second)}, 2);
  return analyse({waiting_rank(0, 0), waiting_rank(1, 0)}, later).deadlocked;
}

TEST(Look, OfTwoRanksThatWaitForEachOtherIsADeadlock) { EXPECT_EQ(deadlocked_with(waiting_rank(1, 2)), (Ranks{0, 1})); }

// The rank may wake and free a communicator while its daemon reads that.
TEST(Look, ThatNamesRanksBeyondTheJobProvesNothing) {
  for (const Communicator& torn : {Communicator{.context = kContext, .peer_count = 2, .table = {0, 7}},
                                   Communicator{.context = kContext, .peer_count = 2, .table = {-5, 0}},
                                   Communicator{.context = kContext, .peer_count = 2, .first = 1, .stride = INT32_MAX},
                                   Communicator{.context = kContext, .peer_count = 3}}) {
    RankState state = waiting_rank(1, 2);
    state.communicators = {torn};
    EXPECT_EQ(deadlocked_with(state), Ranks{});
  }
  RankState state = waiting_rank(1, 2);
  state.receives[0].job_peer = 2;
  EXPECT_EQ(deadlocked_with(state), Ranks{});
}

}  // namespace
}  // namespace belay::debug
