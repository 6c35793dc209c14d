#include "channel/test/simulation.h"

#include <gtest/gtest.h>

#include <set>

#include "channel/number_set.h"
#include "seeds.h"

namespace belay::channel::sim {
namespace {

// Returns the sums of the verdicts' counts.
Verdict expect_all_hold(Grouping grouping, std::uint64_t count, bool repeatable = true) {
  Verdict total;
  for (std::uint64_t seed = 0; seed < count; ++seed) {
    const Verdict verdict = simulate({seed, grouping, repeatable});
    EXPECT_EQ(verdict.violation, "") << "seed " << seed;
    if (!verdict.violation.empty()) break;
    total.failures += verdict.failures;
    total.overlapping_failures += verdict.overlapping_failures;
    total.fell_back |= verdict.fell_back;
  }
  return total;
}

TEST(Simulation, CoordinatedCheckpointsLoseNothingWhateverTransportsFollow) {
  EXPECT_GT(expect_all_hold(Grouping::job, seeds(2000)).failures, seeds(2000));
}

TEST(Simulation, RanksRecoverAlone) {
  EXPECT_GT(expect_all_hold(Grouping::rank, seeds(6000)).overlapping_failures, seeds(3000));
}

TEST(Simulation, HostsRecoverAlone) {
  EXPECT_GT(expect_all_hold(Grouping::node, seeds(4000)).overlapping_failures, seeds(1000));
}

TEST(Simulation, AProgramThatReplayCannotFollowNeverGoesOnFromADivergedState) {
  EXPECT_TRUE(expect_all_hold(Grouping::rank, seeds(1000), false).fell_back);
}

TEST(Simulation, NoticesEachSafetyRuleThatIsTakenOut) {
  for (const Scenario& sabotaged : std::initializer_list<Scenario>{
           {0, Grouping::job, true, Sabotage::no_drain},
           {0, Grouping::rank, true, Sabotage::no_wait_for_logger},
           {0, Grouping::rank, true, Sabotage::only_own_events},
           {0, Grouping::rank, true, Sabotage::trim_before_commit},
           {0, Grouping::rank, true, Sabotage::forget_matches},
           {0, Grouping::rank, true, Sabotage::forget_misses},
           {0, Grouping::rank, false, Sabotage::send_during_replay},
       }) {
    Scenario scenario = sabotaged;
    while (scenario.seed < 5000 && simulate(scenario).violation.empty()) ++scenario.seed;
    EXPECT_LT(scenario.seed, 5000) << "sabotage " << static_cast<int>(scenario.sabotage);
  }
}

TEST(NumberSet, AgreesWithAPlainSetAcrossTheWrap) {
  constexpr Number kStart = 0xffffffe0;
  for (Number stride : {1, 7, 29, 63}) {
    NumberSet numbers(kStart, {});
    std::set<Number> model;
    for (Number step = 0; step < 64; ++step) {
      const NumberSet before = numbers;
      const Number offset = (step * stride + 5) % 64;
      numbers.insert(kStart + offset);
      model.insert(offset);
      for (Number probe = 0; probe < 70; ++probe) ASSERT_EQ(numbers.contains(kStart + probe), model.contains(probe));
      ASSERT_TRUE(numbers.includes(before));
      ASSERT_FALSE(before.includes(numbers));
    }
    EXPECT_TRUE(numbers.ranges().empty());
  }
}

}  // namespace
}  // namespace belay::channel::sim
