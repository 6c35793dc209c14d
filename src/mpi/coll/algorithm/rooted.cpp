// Moving data from or to one rank.

#include "mpi/coll/algorithm/algorithms.h"
#include "mpi/coll/algorithm/patterns.h"
#include "mpi/coll/algorithm/tuning.h"

namespace belay::mpi::algorithm {
namespace {

void broadcast_down_tree(Schedule& schedule, const Team& team, const Buffer& data, int root) {
  const Tree tree(team, root, tuning::tree_radix(team, data.bytes));
  if (!tree.is_root()) {
    schedule.receive(tree.parent(), data);
    schedule.await_receives();
  }
  tree.largest_first([&](Tree::Child child) { schedule.send(child.peer, data); });
  schedule.await_all();
}

// Van de Geijn's: a scatter down a binomial tree, then an allgather.
void broadcast_in_blocks(Schedule& schedule, const Team& team, const Buffer& data, int root) {
  const Tree tree(team, root, 2);
  const Buffer packed = data.layout ? schedule.scratch_buffer(data.bytes) : data;
  const Blocks blocks(packed.base, Element{}, Partition::balanced(packed.bytes, team.size));
  if (tree.is_root()) {
    schedule.copy(data, packed);
  } else {
    for_unwrapped(team, team.rank, tree.size(),
                  [&](int first, int count) { schedule.receive(tree.parent(), blocks.run(first, count)); });
    schedule.await_receives();
  }
  tree.largest_first([&](Tree::Child child) {
    for_unwrapped(team, team.after(team.rank, child.offset), child.size,
                  [&](int first, int count) { schedule.send(child.peer, blocks.run(first, count)); });
  });
  schedule.await_all();

  // The root's buffer may be read-only, and it needs nothing: nobody sends to it.
  for (int distance = 1; distance < team.size; distance *= 2) {
    const DoublingRound round(team, distance);
    if (round.to != team[root]) {
      for_unwrapped(team, round.held, round.blocks,
                    [&](int first, int count) { schedule.send(round.to, blocks.run(first, count)); });
    }
    if (tree.is_root()) continue;
    for_unwrapped(team, round.gained, round.blocks,
                  [&](int first, int count) { schedule.receive(round.from, blocks.run(first, count)); });
    schedule.await_receives();
  }
  if (!tree.is_root()) schedule.copy(packed, data);
  schedule.await_all();
}

bool forward_blocks(const Team& team, std::size_t block_bytes, Lengths lengths) {
  return lengths == Lengths::equal && !tuning::star(team) && block_bytes <= tuning::kShortBytes;
}

// The blocks of a subtree, in the order of their places.
Blocks subtree_blocks(Schedule& schedule, const Tree& tree, std::size_t block_bytes) {
  return {schedule.scratch(tree.size() * block_bytes), Element{}, Partition::equal(block_bytes)};
}

void gather_up_tree(Schedule& schedule, const Team& team, const Buffer& own, const Blocks& all, int root) {
  const Tree tree(team, root, tuning::tree_radix(team, own.bytes));
  const Blocks staged = subtree_blocks(schedule, tree, own.bytes);
  tree.nearest_first([&](Tree::Child child) { schedule.receive(child.peer, staged.run(child.offset, child.size)); });
  schedule.copy(own, staged[0]);
  schedule.await_receives();
  if (tree.is_root()) {
    schedule.copy(staged.run(0, team.size - root), all.run(root, team.size - root));
    schedule.copy(staged.run(team.size - root, root), all.run(0, root));
  } else {
    schedule.send(tree.parent(), staged.run(0, tree.size()));
  }
}

void scatter_down_tree(Schedule& schedule, const Team& team, const Blocks& all, const Buffer& own, int root) {
  const Tree tree(team, root, tuning::tree_radix(team, own.bytes));
  const Blocks staged = subtree_blocks(schedule, tree, own.bytes);
  if (tree.is_root()) {
    schedule.copy(all.run(root, team.size - root), staged.run(0, team.size - root));
    schedule.copy(all.run(0, root), staged.run(team.size - root, root));
  } else {
    schedule.receive(tree.parent(), staged.run(0, tree.size()));
    schedule.await_receives();
  }
  tree.largest_first([&](Tree::Child child) { schedule.send(child.peer, staged.run(child.offset, child.size)); });
  schedule.copy(tree.is_root() ? all[root] : staged[0], own);
}

}  // namespace

void signal_root(Schedule& schedule, const Team& team) {
  const Tree tree(team, 0, tuning::tree_radix(team, 0));
  tree.nearest_first([&](Tree::Child child) { schedule.expect_signal(child.peer); });
  schedule.await_receives();
  if (!tree.is_root()) schedule.signal(tree.parent());
  schedule.await_all();
}

void signal_from_root(Schedule& schedule, const Team& team) {
  const Tree tree(team, 0, tuning::tree_radix(team, 0));
  if (!tree.is_root()) schedule.expect_signal(tree.parent());
  schedule.await_receives();
  tree.largest_first([&](Tree::Child child) { schedule.signal(child.peer); });
  schedule.await_all();
}

void broadcast(Schedule& schedule, const Team& team, const Buffer& data, int root) {
  if (team.size == 2) {
    team.rank == root ? schedule.send(team[1 - root], data) : schedule.receive(team[root], data);
    schedule.await_all();
  } else if (tuning::split_broadcast(team, data.bytes)) {
    broadcast_in_blocks(schedule, team, data, root);
  } else {
    broadcast_down_tree(schedule, team, data, root);
  }
}

void broadcast(Schedule& schedule, const Shape& shape, const Buffer& data, int root) {
  if (!shape.tiered()) return broadcast(schedule, shape.all(), data, root);
  const Shape::Tiers tiers = shape.tiers(root);
  if (tiers.leading) broadcast(schedule, tiers.leaders, data, tiers.root_among_leaders);
  broadcast(schedule, shape.host(), data, tiers.leader_on_host);
}

void gather(Schedule& schedule, const Team& team, const Buffer& own, const Blocks& all, Lengths lengths, int root) {
  if (forward_blocks(team, own.bytes, lengths)) {
    gather_up_tree(schedule, team, own, all, root);
  } else if (team.rank != root) {
    schedule.send(team[root], own);
  } else {
    for (int member = 0; member < team.size; ++member) {
      if (member != root) schedule.receive(team[member], all[member]);
    }
    schedule.copy(own, all[root]);
  }
  schedule.await_all();
}

void scatter(Schedule& schedule, const Team& team, const Blocks& all, const Buffer& own, Lengths lengths, int root) {
  if (forward_blocks(team, own.bytes, lengths)) {
    scatter_down_tree(schedule, team, all, own, root);
  } else if (team.rank != root) {
    schedule.receive(team[root], own);
  } else {
    for (int member = 0; member < team.size; ++member) {
      if (member != root) schedule.send(team[member], all[member]);
    }
    schedule.copy(all[root], own);
  }
  schedule.await_all();
}

}  // namespace belay::mpi::algorithm
