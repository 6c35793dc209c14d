#include <gtest/gtest.h>
#include <malloc.h>

#include "runtime/test/simulation.h"
#include "seeds.h"

namespace belay::runtime::simulation {
namespace {

int seed_count() { return seeds(150); }

Scenario random_scenario(int seed, Recovery recovery) {
  std::mt19937_64 random(seed);
  Scenario scenario{.seed = random(), .hosts = 1 + static_cast<int>(random() % 9), .recovery = recovery};
  scenario.ranks = 1 + static_cast<int>(random() % (2 * scenario.hosts));
  scenario.fanout = 1 + static_cast<int>(random() % 3);
  scenario.every_ms = random() % 2 == 0 ? 0 : 1 + static_cast<int>(random() % 10);
  scenario.staged = random() % 4 == 0;
  scenario.steps = 12;
  return scenario;
}

// Up to three failures close together, at any point after the first checkpoint, beside what users ask for.
void disturb(World& world, int& unanswered) {
  const Supervisor::Reply reply = [&unanswered](const std::string&, CheckpointId) { --unanswered; };
  for (int requests = 0; requests < 3; ++requests) {
    world.at(world.now() + world.delay(30'000), [&world, &unanswered, reply] {
      ++unanswered;
      if (world.chance(0.3)) return world.supervisor->change_library("auto", false, reply);
      world.supervisor->checkpoint(Supervisor::After::kGoOn, world.chance(0.3) ? world.delay(3000) : Duration(), reply);
    });
  }
  Duration time = world.now() + world.delay(20'000);
  for (int failures = 1 + static_cast<int>(world.random() % 3); failures > 0; --failures, time += world.delay(4000)) {
    world.at(time, [&world] {
      const auto living = std::count_if(world.hosts.begin(), world.hosts.end(), [](auto& host) { return host->alive; });
      if (living > 1 && world.chance(0.5))
        return world.kill_host(static_cast<int>(world.random() % world.hosts.size()));
      world.kill_rank(static_cast<int>(world.random() % world.scenario.ranks));
    });
  }
}

// Returns what went wrong, if anything.
std::string survive(World& world) {
  int unanswered = 0;
  world.run([&] { return world.state.phase == Phase::kRunning; });
  world.supervisor->checkpoint(Supervisor::After::kGoOn, {}, [](const std::string&, CheckpointId) {});
  world.run([&] { return world.state.anchored; });
  disturb(world, unanswered);
  world.run();
  world.check(world.ending && world.ending->kind == Ending::Kind::kFinished, "the job did not finish");
  world.check(unanswered == 0, "a request was not answered exactly once");
  for (const auto& choices : world.shown) world.check(std::ssize(choices) == world.scenario.steps, "output is missing");
  return world.violations.empty() ? "" : world.violations + world.said;
}

class Failures : public testing::TestWithParam<Recovery> {};

TEST_P(Failures, AreAllSurvived) {
  int recoveries = 0;
  for (int seed = 0; seed < seed_count(); ++seed) {
    World world(random_scenario(seed, GetParam()));
    ASSERT_EQ(survive(world), "") << "seed " << seed;
    recoveries += world.state.recoveries;
  }
  EXPECT_GT(recoveries, seed_count() / 2) << "the failures came too late to matter";
}

INSTANTIATE_TEST_SUITE_P(Simulation, Failures, testing::Values(Recovery::kJob, Recovery::kNode, Recovery::kRank));

TEST(Simulation, RefusedCheckpointsLeaveTheJobRunning) {
  for (int seed = 0; seed < seed_count() / 6; ++seed) {
    Scenario scenario = random_scenario(seed, Recovery::kJob);
    scenario.every_ms = 1;
    scenario.refusals = 0.1;
    World world(scenario);
    world.run();
    ASSERT_EQ(world.violations, "") << "seed " << seed;
    ASSERT_TRUE(world.ending && world.ending->kind == Ending::Kind::kFinished) << "seed " << seed << "\n" << world.said;
    ASSERT_EQ(world.state.recoveries, 0);
  }
}

TEST(Simulation, OneLostHostTakesNoOtherRankBack) {
  for (int seed = 0; seed < seed_count() / 5; ++seed) {
    World world({.seed = static_cast<std::uint64_t>(seed),
                 .hosts = 7,
                 .ranks = 12,
                 .steps = 40,
                 .recovery = Recovery::kRank,
                 .every_ms = 10});
    world.run([&] { return world.lines[0] > 0; });
    const int victim = seed % 7;
    world.at(world.now() + world.delay(1000), [&] { world.kill_host(victim); });
    world.run();
    ASSERT_EQ(world.violations, "") << "seed " << seed;
    for (int rank = 0; rank < 12; ++rank) {
      ASSERT_EQ(world.state.ranks[rank].restarts, rank / 2 == victim ? 1 : 0) << "seed " << seed << "\n" << world.said;
    }
  }
}

TEST(Simulation, CatchesOutputThatOvertakesItsEvents) {
  int caught = 0;
  for (int seed = 0; seed < 2000 && caught == 0; ++seed) {
    Scenario scenario = random_scenario(seed, Recovery::kRank);
    scenario.logger_late = true;
    World world(scenario);
    caught += survive(world).find("an event that was lost") != std::string::npos ? 1 : 0;
  }
  EXPECT_GT(caught, 0);
}

TEST(Simulation, TenThousandHostsTakeLogarithmicDepth) {
  constexpr int kHosts = 10'000;
  constexpr int kDepth = 3;
  World world({.hosts = kHosts, .ranks = kHosts * 2, .fanout = launch::kDefaultFanout, .steady = true});
  world.run([&] { return world.state.phase == Phase::kRunning; });
  const auto launch_hops = world.now() / kHop;
  const Duration began = world.now();
  const std::size_t heard_before = world.messages_to_root;
  world.supervisor->checkpoint(Supervisor::After::kGoOn, {}, [](const std::string&, CheckpointId) {});
  world.run([&] { return world.state.anchored; });
  const auto checkpoint_hops = (world.now() - began) / kHop;
  const std::size_t heard = world.messages_to_root - heard_before;

  EXPECT_EQ(world.violations, "");
  EXPECT_LE(launch_hops, 5 * kDepth) << "down to start the daemons, and down and up to check and to attach";
  EXPECT_LE(checkpoint_hops, 6 * kDepth) << "down and up to quiesce, to save and to collect";
  EXPECT_EQ(heard, 3U * launch::kDefaultFanout);

  const auto allocated = [] { return mallinfo2().uordblks + mallinfo2().hblkhd; };
  const std::size_t with_root = allocated();
  world.supervisor.reset();
  world.root.reset();
  std::exchange(world.state, {});
  const std::size_t root_bytes = with_root - allocated();
  EXPECT_LT(root_bytes, 1000U * kHosts);
  std::printf("launch: %ld hops; checkpoint: %ld hops and %zu messages to the root; the root holds %zu KiB\n",
              launch_hops, checkpoint_hops, heard, root_bytes >> 10);
}

}  // namespace
}  // namespace belay::runtime::simulation
