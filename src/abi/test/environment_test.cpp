#include "abi/environment.h"

#include <gtest/gtest.h>

#include <algorithm>

#include "base/error.h"

namespace belay::abi {
namespace {

bool has(const Environment& environment, const std::string& entry) {
  return std::count(environment.begin(), environment.end(), entry) == 1;
}

TEST(RankEnvironment, KeepsTheUsersLibrariesInFront) {
  const Environment rank = rank_environment("/p", {"LD_PRELOAD=/a.so b.so", "LD_AUDIT=/c d.so"});
  EXPECT_TRUE(has(rank, "LD_PRELOAD=/a.so:b.so:/p/lib/libbelay.so.1"));
  EXPECT_TRUE(has(rank, "LD_AUDIT=/c d.so:/p/lib/libbelay-finder.so"));
  EXPECT_TRUE(has(native_environment(rank), "LD_PRELOAD=/a.so:b.so"));
  EXPECT_TRUE(has(native_environment(rank), "LD_AUDIT=/c d.so"));
}

TEST(RankEnvironment, ReplacesAnotherBelay) {
  EXPECT_EQ(rank_environment("/new", rank_environment("/old place", {"A=1"})), rank_environment("/new", {"A=1"}));
}

TEST(RankEnvironment, RefusesAPrefixThatTheLoaderWouldSplit) { EXPECT_THROW(rank_environment("/a:b", {}), Failure); }

}  // namespace
}  // namespace belay::abi
