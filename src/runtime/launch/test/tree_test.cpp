#include "runtime/launch/hosts/tree.h"

#include <gtest/gtest.h>

#include <algorithm>

namespace belay::launch {
namespace {

Tree tree_of(int hosts, int fanout) { return {std::vector<Host>(hosts), fanout}; }

// A launch in which each process knows only the subtree that its starter gave it.
struct SimulatedLaunch {
  explicit SimulatedLaunch(const Tree& tree) : started_by(tree.nodes().size()) { run(kCoordinator, tree, 0); }

  void run(int self, const Tree& known, int level) {
    const std::vector<int> children = known.children(self);
    depth = std::max(depth, level);
    most_children = std::max(most_children, static_cast<int>(children.size()));
    for (const int child : children) {
      const Tree handed = known.subtree(child);
      ASSERT_EQ(handed.node(child).parent, self);
      started_by[child].push_back(self);
      run(child, handed, level + 1);
    }
  }

  std::vector<std::vector<int>> started_by;
  int depth = 0;
  int most_children = 0;
};

int least_depth(int hosts, int fanout) {
  int depth = 0;
  for (long level = fanout, left = hosts; left > 0; left -= level, level *= fanout) ++depth;
  return depth;
}

TEST(Tree, EveryDaemonIsStartedOnceByItsParent) {
  for (const int fanout : {2, 3, 4, 32, 64}) {
    for (int hosts = 1; hosts <= 300; ++hosts) {
      const Tree tree = tree_of(hosts, fanout);
      const SimulatedLaunch launch(tree);
      for (const Tree::Node& node : tree.nodes()) {
        ASSERT_EQ(launch.started_by[node.daemon], std::vector{node.parent}) << hosts << " hosts, fan-out " << fanout;
      }
      ASSERT_LE(launch.most_children, fanout);
      ASSERT_EQ(launch.depth, least_depth(hosts, fanout));
    }
  }
}

TEST(Tree, FanoutOneIsAChain) { EXPECT_EQ(SimulatedLaunch(tree_of(50, 1)).depth, 50); }

TEST(Tree, TenThousandHostsAreThreeLevelsDeep) { EXPECT_EQ(SimulatedLaunch(tree_of(10'000, kDefaultFanout)).depth, 3); }

TEST(Tree, RoutesLeadThroughTheSubtreeOfTheTarget) {
  const Tree tree = tree_of(70, 4);
  for (const Tree::Node& node : tree.nodes()) {
    const int hop = tree.next_hop(kCoordinator, node.daemon);
    EXPECT_EQ(tree.node(hop).parent, kCoordinator);
    EXPECT_TRUE(tree.subtree(hop).contains(node.daemon));
  }
}

TEST(Tree, TheCoordinatorAdoptsTheChildrenOfADeadDaemon) {
  Tree tree = tree_of(14, 2);
  EXPECT_EQ(tree.remove(2), (std::vector{6, 7}));
  EXPECT_EQ(tree.children(kCoordinator), (std::vector{0, 1, 6, 7}));
  EXPECT_EQ(tree.children(0), std::vector{3});
  EXPECT_FALSE(tree.contains(2));
  tree.drop_branch(1);
  EXPECT_EQ(tree.nodes().size(), 6U);
}

}  // namespace
}  // namespace belay::launch
