// Groups, communicators, intercommunicators and topologies.

#include <algorithm>
#include <numeric>
#include <random>
#include <vector>

#include "mpi/suite.h"

namespace {

using Ranks = std::vector<int>;

MPI_Group group_of(MPI_Comm comm) {
  MPI_Group group = MPI_GROUP_NULL;
  MPI_Comm_group(comm, &group);
  return group;
}

MPI_Group world_subset(const Ranks& ranks) {
  MPI_Group group = MPI_GROUP_NULL;
  MPI_Group_incl(group_of(MPI_COMM_WORLD), ranks.size(), ranks.data(), &group);
  return group;
}

Ranks world_ranks(MPI_Group group) {
  int size = 0;
  MPI_Group_size(group, &size);
  Ranks own(size), world(size);
  std::iota(own.begin(), own.end(), 0);
  MPI_Group_translate_ranks(group, size, own.data(), group_of(MPI_COMM_WORLD), world.data());
  return world;
}

// The world ranks of the peers, as real messages report them.
Ranks gathered_ranks(MPI_Comm comm) {
  int inter = 0, size = suite::size(comm);
  MPI_Comm_test_inter(comm, &inter);
  if (inter) MPI_Comm_remote_size(comm, &size);
  Ranks all(size);
  const int own = suite::rank();
  MPI_Allgather(&own, 1, MPI_INT, all.data(), 1, MPI_INT, comm);
  return all;
}

Ranks ranks_of_parity(int parity) {
  Ranks ranks;
  for (int rank = parity; rank < suite::size(); rank += 2) ranks.push_back(rank);
  return ranks;
}

int compared(MPI_Comm a, MPI_Comm b) {
  int result = 0;
  MPI_Comm_compare(a, b, &result);
  return result;
}

TEST(Group, SetOperationsAgreeWithLists) {
  std::mt19937 random(7);
  const auto some_ranks = [&] {
    Ranks ranks(suite::size());
    std::iota(ranks.begin(), ranks.end(), 0);
    std::shuffle(ranks.begin(), ranks.end(), random);
    ranks.resize(random() % (ranks.size() + 1));
    return ranks;
  };
  for (int round = 0; round < 100; ++round) {
    const Ranks a = some_ranks(), b = some_ranks();
    Ranks both, only_a, either = a;
    for (const int rank : a) (std::ranges::count(b, rank) ? both : only_a).push_back(rank);
    for (const int rank : b)
      if (!std::ranges::count(a, rank)) either.push_back(rank);
    MPI_Group result = MPI_GROUP_NULL;
    OK(MPI_Group_union(world_subset(a), world_subset(b), &result));
    EXPECT_EQ(world_ranks(result), either);
    OK(MPI_Group_intersection(world_subset(a), world_subset(b), &result));
    EXPECT_EQ(world_ranks(result), both);
    OK(MPI_Group_difference(world_subset(a), world_subset(b), &result));
    EXPECT_EQ(world_ranks(result), only_a);
    int relation = 0;
    OK(MPI_Group_compare(world_subset(a), world_subset(b), &relation));
    EXPECT_EQ(relation, a == b ? MPI_IDENT : std::ranges::is_permutation(a, b) ? MPI_SIMILAR : MPI_UNEQUAL);
  }
}

TEST(Group, RangesRunEitherWay) {
  int down[1][3] = {{suite::size() - 1, 0, -2}};
  MPI_Group group = MPI_GROUP_NULL;
  OK(MPI_Group_range_incl(group_of(MPI_COMM_WORLD), 1, down, &group));
  Ranks expected = ranks_of_parity((suite::size() - 1) % 2);
  std::ranges::reverse(expected);
  EXPECT_EQ(world_ranks(group), expected);
  OK(MPI_Group_range_excl(group_of(MPI_COMM_WORLD), 1, down, &group));
  EXPECT_EQ(world_ranks(group), ranks_of_parity(suite::size() % 2));

  int stuck[1][3] = {{0, 0, 0}};
  EXPECT_EQ(MPI_Group_range_incl(group_of(MPI_COMM_WORLD), 1, stuck, &group), MPI_ERR_ARG);
  const int twice[] = {0, 0};
  EXPECT_EQ(MPI_Group_incl(group_of(MPI_COMM_WORLD), 2, twice, &group), MPI_ERR_RANK);
}

TEST(Comm, DuplicatesKeepTheirMessagesApart) {
  std::vector<MPI_Comm> copies(500);
  std::vector<MPI_Request> sends(copies.size());
  Ranks numbers(copies.size());
  std::iota(numbers.begin(), numbers.end(), 0);
  // A send follows its communicator at once, so it may arrive before the receiver has made that.
  for (const int i : numbers) {
    OK(MPI_Comm_dup(i % 2 ? copies[i / 2] : MPI_COMM_WORLD, &copies[i]));
    OK(MPI_Isend(&numbers[i], 1, MPI_INT, (suite::rank() + 1) % suite::size(), 0, copies[i], &sends[i]));
  }
  EXPECT_EQ(compared(copies[1], MPI_COMM_WORLD), MPI_CONGRUENT);
  for (int i = numbers.back(), got = -1; i >= 0; --i) {
    OK(MPI_Recv(&got, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, copies[i], MPI_STATUS_IGNORE));
    EXPECT_EQ(got, i);
    OK(MPI_Comm_free(&copies[i]));
  }
  OK(MPI_Waitall(sends.size(), sends.data(), MPI_STATUSES_IGNORE));
}

TEST(Comm, SplitOrdersByKeyAndLeavesOutTheUndefined) {
  MPI_Comm part = MPI_COMM_NULL;
  OK(MPI_Comm_split(MPI_COMM_WORLD, suite::rank() % 2, -suite::rank(), &part));
  Ranks expected = ranks_of_parity(suite::rank() % 2);
  std::ranges::reverse(expected);
  EXPECT_EQ(gathered_ranks(part), expected);
  OK(MPI_Comm_split(MPI_COMM_WORLD, suite::rank() == 0 ? MPI_UNDEFINED : 5, 0, &part));
  EXPECT_EQ(part == MPI_COMM_NULL, suite::rank() == 0);
  EXPECT_EQ(MPI_Comm_split(MPI_COMM_WORLD, -7, 0, &part), MPI_ERR_ARG);
}

TEST(Comm, CreationByPartOfTheRanksLeavesTheParentInStep) {
  const Ranks evens = ranks_of_parity(0);
  MPI_Comm comm = MPI_COMM_NULL;
  for (int round = 0; round < 2 && suite::rank() % 2 == 0; ++round) {
    OK(MPI_Comm_create_group(MPI_COMM_WORLD, world_subset(evens), 3, &comm));
    EXPECT_EQ(gathered_ranks(comm), evens);
  }
  const Ranks own = ranks_of_parity(suite::rank() % 2);
  OK(MPI_Comm_create(MPI_COMM_WORLD, world_subset(own), &comm));
  EXPECT_EQ(gathered_ranks(comm), own);
  MPI_Request request = MPI_REQUEST_NULL;
  OK(MPI_Comm_idup(MPI_COMM_WORLD, &comm, &request));
  OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
  EXPECT_EQ(gathered_ranks(comm), world_ranks(group_of(MPI_COMM_WORLD)));
}

TEST(Comm, RanksOfOneHostCanShareAWindow) {
  MPI_Comm host = MPI_COMM_NULL;
  OK(MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host));
  void* base = nullptr;
  MPI_Win window = MPI_WIN_NULL;
  OK(MPI_Win_allocate_shared(8, 1, MPI_INFO_NULL, host, &base, &window));
  OK(MPI_Win_free(&window));
  MPI_Comm part = MPI_COMM_NULL;
  MPI_Info info = MPI_INFO_NULL;
  OK(MPI_Info_create(&info));
  OK(MPI_Comm_split_type(host, MPI_COMM_TYPE_HW_UNGUIDED, 0, info, &part));
  int keys = 0;
  OK(MPI_Info_get_nkeys(info, &keys));
  EXPECT_EQ(keys, part == MPI_COMM_NULL ? 0 : 1);
  EXPECT_TRUE(part == MPI_COMM_NULL || suite::size(part) < suite::size(host));
}

TEST(Intercomm, JoinsTwoHalvesAndSupportsTheConstructors) {
  if (suite::size() < 2) return;
  const int side = suite::rank() % 2;
  const Ranks own = ranks_of_parity(side), other = ranks_of_parity(1 - side);
  MPI_Comm half = MPI_COMM_NULL, inter = MPI_COMM_NULL, made = MPI_COMM_NULL;
  OK(MPI_Comm_split(MPI_COMM_WORLD, side, 0, &half));
  OK(MPI_Intercomm_create(half, 0, MPI_COMM_WORLD, 1 - side, 9, &inter));
  EXPECT_EQ(gathered_ranks(inter), other);
  OK(MPI_Comm_dup(inter, &made));
  EXPECT_EQ(gathered_ranks(made), other);
  OK(MPI_Intercomm_create_from_groups(world_subset(own), 0, world_subset(other), 0, "pair", MPI_INFO_NULL,
                                      MPI_ERRORS_RETURN, &made));
  EXPECT_EQ(compared(made, inter), MPI_CONGRUENT);
  EXPECT_EQ(gathered_ranks(made), other);

  OK(MPI_Comm_split(inter, suite::rank(inter), 0, &made));
  if (suite::rank(inter) < std::ssize(other))
    EXPECT_EQ(gathered_ranks(made), Ranks{other[suite::rank(inter)]});
  else
    EXPECT_EQ(made, MPI_COMM_NULL);

  OK(MPI_Intercomm_merge(inter, side == 0, &made));
  Ranks odd_first = ranks_of_parity(1);
  for (const int rank : ranks_of_parity(0)) odd_first.push_back(rank);
  EXPECT_EQ(gathered_ranks(made), odd_first);
}

Ranks dims_for(int nodes, Ranks dims) {
  EXPECT_EQ(MPI_Dims_create(nodes, dims.size(), dims.data()), MPI_SUCCESS);
  return dims;
}

TEST(Topology, DimsAreAsCloseAsTheyCanBe) {
  for (int nodes = 1; nodes <= 400; ++nodes) {
    int least_spread = nodes;
    for (int a = 1; a <= nodes; ++a)
      for (int b = a; a * b * b <= nodes; ++b)
        if (nodes % (a * b) == 0) least_spread = std::min(least_spread, nodes / (a * b) - a);
    const Ranks dims = dims_for(nodes, {0, 0, 0});
    EXPECT_EQ(dims[0] * dims[1] * dims[2], nodes);
    EXPECT_TRUE(std::ranges::is_sorted(dims, std::greater()));
    EXPECT_EQ(dims[0] - dims[2], least_spread) << nodes;
  }
  EXPECT_EQ(dims_for(72, {0, 0}), (Ranks{9, 8}));
  EXPECT_EQ(dims_for(5040, {0, 0, 0}), (Ranks{21, 16, 15}));
  EXPECT_EQ(dims_for(98784, Ranks(5)), (Ranks{14, 14, 9, 8, 7}));
  EXPECT_EQ(dims_for(60, {0, 5, 0}), (Ranks{4, 5, 3}));
  EXPECT_EQ(dims_for(2147483647, {0, 0}), (Ranks{2147483647, 1}));
  EXPECT_EQ(dims_for(2095133040, Ranks(40)).front(), 19);
  Ranks misfit{0, 3};
  EXPECT_EQ(MPI_Dims_create(7, 2, misfit.data()), MPI_ERR_DIMS);
}

TEST(Topology, GridsShiftWrapAndDivide) {
  const Ranks dims = dims_for(suite::size(), {0, 0});
  const int periods[] = {0, 1}, row_only[] = {0, 1};
  const int row = suite::rank() / dims[1], column = suite::rank() % dims[1];
  MPI_Comm grid = MPI_COMM_SELF, line = MPI_COMM_NULL;
  const int too_many = suite::size() + 1;
  EXPECT_EQ(MPI_Cart_create(MPI_COMM_WORLD, 1, &too_many, periods, 0, &grid), MPI_ERR_ARG);
  EXPECT_EQ(grid, MPI_COMM_NULL);
  OK(MPI_Cart_create(MPI_COMM_WORLD, 2, dims.data(), periods, 1, &grid));
  int source = 0, destination = 0, found = 0;
  OK(MPI_Cart_shift(grid, 0, 1, &source, &destination));
  EXPECT_EQ(source, row == 0 ? MPI_PROC_NULL : suite::rank() - dims[1]);
  EXPECT_EQ(destination, row == dims[0] - 1 ? MPI_PROC_NULL : suite::rank() + dims[1]);
  const int wrapped[] = {row, column - 3 * dims[1]}, outside[] = {-1, 0};
  OK(MPI_Cart_rank(grid, wrapped, &found));
  EXPECT_EQ(found, suite::rank());
  EXPECT_EQ(MPI_Cart_rank(grid, outside, &found), MPI_ERR_ARG);
  EXPECT_EQ(MPI_Cart_rank(MPI_COMM_WORLD, wrapped, &found), MPI_ERR_TOPOLOGY);
  OK(MPI_Cart_sub(grid, row_only, &line));
  Ranks expected(dims[1]);
  std::iota(expected.begin(), expected.end(), row * dims[1]);
  EXPECT_EQ(gathered_ranks(line), expected);
}

// As what MPI_Cart_shift gives at an edge, which programs pass on and MPICH takes.
TEST(Topology, AnAdjacentNeighbourMayBeNoProcess) {
  const int rank = suite::rank(), neighbours[] = {MPI_PROC_NULL, rank};
  MPI_Comm graph = MPI_COMM_NULL;
  OK(MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, 2, neighbours, MPI_UNWEIGHTED, 2, neighbours, MPI_UNWEIGHTED,
                                    MPI_INFO_NULL, 0, &graph));
  Ranks got{-7, -7};
  OK(MPI_Neighbor_allgather(&rank, 1, MPI_INT, got.data(), 1, MPI_INT, graph));
  EXPECT_EQ(got, (Ranks{-7, rank}));
}

TEST(Topology, OneRankMayDescribeAWholeRing) {
  const int size = suite::size(), rank = suite::rank();
  Ranks nodes(size), ones(size, 1), next(size), index(size);
  std::iota(nodes.begin(), nodes.end(), 0);
  std::iota(index.begin(), index.end(), 1);
  for (const int node : nodes) next[node] = (node + 1) % size;
  MPI_Comm ring = MPI_COMM_NULL;
  OK(MPI_Dist_graph_create(MPI_COMM_WORLD, rank == 0 ? size : 0, nodes.data(), ones.data(), next.data(),
                           rank == 0 ? index.data() : MPI_WEIGHTS_EMPTY, MPI_INFO_NULL, 0, &ring));
  int source = 0, source_weight = 0, destination = 0, destination_weight = 0;
  OK(MPI_Dist_graph_neighbors(ring, 1, &source, &source_weight, 1, &destination, &destination_weight));
  const int before = (rank + size - 1) % size;
  EXPECT_EQ((Ranks{source, source_weight, destination, destination_weight}),
            (Ranks{before, before + 1, next[rank], rank + 1}));

  OK(MPI_Graph_create(MPI_COMM_WORLD, size, index.data(), next.data(), 0, &ring));
  OK(MPI_Graph_neighbors(ring, before, 1, &destination));
  EXPECT_EQ(destination, rank);
}

}  // namespace
