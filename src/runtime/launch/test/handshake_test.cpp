#include "runtime/launch/net/handshake.h"

#include <gtest/gtest.h>

namespace belay::launch {
namespace {

struct Handshakes : testing::Test {
  const std::string secret = random_token();
  Handshake caller{secret, "here"};
  Handshake listener{secret, "here"};
};

TEST_F(Handshakes, SucceedWithTheSameSecret) {
  const std::string challenge = listener.challenge(caller.knock()).value_or("");
  EXPECT_TRUE(listener.accepts(caller.respond(challenge).value_or("")));
}

TEST_F(Handshakes, TellAStrangerNothing) {
  EXPECT_FALSE(listener.challenge(Handshake(random_token(), "here").knock()));
}

TEST_F(Handshakes, CannotBePassedOnFromAnotherAddress) {
  EXPECT_FALSE(listener.challenge(Handshake(secret, "elsewhere").knock()));
}

TEST_F(Handshakes, CannotBeReflected) { EXPECT_FALSE(caller.respond(caller.knock())); }

TEST_F(Handshakes, CannotBeReplayed) {
  const std::string knock = caller.knock();
  const std::string response = caller.respond(listener.challenge(knock).value_or("")).value_or("");
  Handshake later(secret, "here");
  EXPECT_TRUE(later.challenge(knock));
  EXPECT_FALSE(later.accepts(response));
}

TEST_F(Handshakes, NoticeEveryChangedByte) {
  const std::string knock = caller.knock();
  for (std::size_t i = 0; i < knock.size(); ++i) {
    std::string changed = knock;
    changed[i] ^= 1;
    EXPECT_FALSE(Handshake(secret, "here").challenge(changed));
  }
}

}  // namespace
}  // namespace belay::launch
