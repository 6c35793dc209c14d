// The tree of daemons. The coordinator makes it, once, and each parent hands each child its subtree: launch and routing
// both read this value, and no daemon works out its own parent. A daemon's number is the index of its host in the
// job's list of hosts.
#pragma once

#include <vector>

#include "base/fields.h"
#include "runtime/launch/hosts/hosts.h"

namespace belay::launch {

inline constexpr int kCoordinator = -1;

// Three levels reach 33,000 hosts, and no host runs more than 32 ssh clients.
inline constexpr int kDefaultFanout = 32;

class Tree {
 public:
  struct Node {
    int daemon = 0;
    int parent = kCoordinator;
    Host host;
    BELAY_FIELDS(daemon, parent, host)
  };

  Tree() = default;

  // The shallowest tree in which nobody has more than `fanout` children.
  Tree(const std::vector<Host>& hosts, int fanout);

  // In order of number, which puts every parent before its children.
  const std::vector<Node>& nodes() const { return nodes_; }

  bool contains(int daemon) const;
  const Node& node(int daemon) const;
  std::vector<int> children(int parent) const;

  // The child of `from` that is `daemon` or has it below.
  int next_hop(int from, int daemon) const;

  // `daemon` and all below it.
  Tree subtree(int daemon) const;

  // Takes out a dead daemon. The coordinator adopts its children, which are returned. So no other daemon gains a
  // descendant, and none needs a new tree: the parent of the dead one just drops the whole branch.
  std::vector<int> remove(int daemon);

  // Takes out `daemon` and all below it.
  void drop_branch(int daemon);

  BELAY_FIELDS(nodes_)

 private:
  std::vector<Node> nodes_;
};

}  // namespace belay::launch
