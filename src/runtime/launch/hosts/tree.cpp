#include "runtime/launch/hosts/tree.h"

#include <algorithm>

#include "base/error.h"

namespace belay::launch {
namespace {

const Tree::Node* find_node(const std::vector<Tree::Node>& nodes, int daemon) {
  const auto found = std::lower_bound(nodes.begin(), nodes.end(), daemon,
                                      [](const Tree::Node& node, int number) { return node.daemon < number; });
  return found != nodes.end() && found->daemon == daemon ? &*found : nullptr;
}

}  // namespace

Tree::Tree(const std::vector<Host>& hosts, int fanout) {
  if (fanout < 1) fail("a fan-out of {} starts nothing; give --fanout a number from 1 up", fanout);
  nodes_.reserve(hosts.size());
  // A heap whose root is the coordinator.
  for (int daemon = 0; daemon < static_cast<int>(hosts.size()); ++daemon) {
    nodes_.push_back({daemon, daemon / fanout + kCoordinator, hosts[daemon]});
  }
}

bool Tree::contains(int daemon) const { return find_node(nodes_, daemon) != nullptr; }

const Tree::Node& Tree::node(int daemon) const {
  const Node* found = find_node(nodes_, daemon);
  BELAY_ASSERT(found);
  return *found;
}

std::vector<int> Tree::children(int parent) const {
  std::vector<int> found;
  for (const Node& node : nodes_) {
    if (node.parent == parent) found.push_back(node.daemon);
  }
  return found;
}

int Tree::next_hop(int from, int daemon) const {
  while (node(daemon).parent != from) daemon = node(daemon).parent;
  return daemon;
}

Tree Tree::subtree(int daemon) const {
  Tree part;
  for (const Node& node : nodes_) {
    if (node.daemon == daemon || part.contains(node.parent)) part.nodes_.push_back(node);
  }
  return part;
}

std::vector<int> Tree::remove(int daemon) {
  std::vector<int> orphans = children(daemon);
  std::erase_if(nodes_, [&](const Node& node) { return node.daemon == daemon; });
  for (Node& node : nodes_) {
    if (node.parent == daemon) node.parent = kCoordinator;
  }
  return orphans;
}

void Tree::drop_branch(int daemon) {
  const Tree branch = subtree(daemon);
  std::erase_if(nodes_, [&](const Node& node) { return branch.contains(node.daemon); });
}

}  // namespace belay::launch
