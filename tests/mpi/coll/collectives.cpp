// The collectives as a program calls them. The algorithms have their own tests for many rank counts; these are about
// the arguments, the three forms, and the real channel.

#include <array>
#include <numeric>
#include <vector>

#include "mpi/suite.h"

namespace {

using Ints = std::vector<int>;
using suite::error_class;
using suite::rank;
using suite::size;

MPI_Comm world() { return MPI_COMM_WORLD; }

// What rank `from` has for rank `to`.
Ints block(int from, int to, int count) {
  Ints values(count);
  std::iota(values.begin(), values.end(), 1000 * from + 37 * to);
  return values;
}

template <class Part>
Ints joined(int parts, Part part) {
  Ints all;
  for (int index = 0; index < parts; ++index) {
    const Ints values = part(index);
    all.insert(all.end(), values.begin(), values.end());
  }
  return all;
}

// The sum of block(from, 0, count) over `ranks` ranks.
Ints sum_of_blocks(int ranks, int count) {
  Ints sums(count);
  for (int index = 0; index < count; ++index) sums[index] = 500 * ranks * (ranks - 1) + ranks * index;
  return sums;
}

// Rank r has r items, so one block is empty.
struct Triangle {
  explicit Triangle(int ranks) {
    for (int each = 0; each < ranks; ++each) {
      counts.push_back(each);
      starts.push_back(total);
      total += each;
    }
  }
  Ints counts, starts;
  int total = 0;
};

enum class Form { blocking, nonblocking, persistent };

class EachForm : public testing::TestWithParam<Form> {
 protected:
  template <class Blocking, class Nonblocking, class Persistent, class... Args>
  static int call(Blocking blocking, Nonblocking nonblocking, Persistent persistent, Args... arguments) {
    if (GetParam() == Form::blocking) return blocking(arguments...);
    MPI_Request request = MPI_REQUEST_NULL;
    if (GetParam() == Form::nonblocking) {
      const int code = nonblocking(arguments..., &request);
      return code != MPI_SUCCESS ? code : MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    int code = persistent(arguments..., MPI_INFO_NULL, &request);
    if (code != MPI_SUCCESS) return code;
    MPI_Start(&request);
    code = MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Request_free(&request);
    return code;
  }
};
INSTANTIATE_TEST_SUITE_P(Forms, EachForm, testing::Values(Form::blocking, Form::nonblocking, Form::persistent));

#define CALL(Name, name, ...) call(MPI_##Name, MPI_I##name, MPI_##Name##_init, __VA_ARGS__)

constexpr std::array kCounts{0, 3, 20'000};

TEST_P(EachForm, Broadcast) {
  OK(CALL(Barrier, barrier, world()));
  for (const int count : {0, 3, 70'000}) {
    const int root = count % size();
    Ints data = rank() == root ? block(root, 0, count) : Ints(count);
    OK(CALL(Bcast, bcast, data.data(), count, MPI_INT, root, world()));
    ASSERT_TRUE(data == block(root, 0, count));
  }
}

TEST_P(EachForm, GatherAndScatter) {
  const int root = size() - 1;
  for (const int count : kCounts) {
    const Ints own = block(rank(), 0, count);
    Ints all(count * size()), back(count);
    OK(CALL(Gather, gather, own.data(), count, MPI_INT, all.data(), count, MPI_INT, root, world()));
    ASSERT_TRUE(rank() != root || all == joined(size(), [&](int from) { return block(from, 0, count); }));
    OK(CALL(Scatter, scatter, all.data(), count, MPI_INT, back.data(), count, MPI_INT, root, world()));
    ASSERT_TRUE(back == own);
  }
}

TEST_P(EachForm, VaryingCounts) {
  const Triangle parts(size());
  const Ints own = block(rank(), 0, rank());
  const Ints expected = joined(size(), [](int from) { return block(from, 0, from); });
  const int *counts = parts.counts.data(), *starts = parts.starts.data();
  Ints all(parts.total), back(rank());
  OK(CALL(Gatherv, gatherv, own.data(), rank(), MPI_INT, all.data(), counts, starts, MPI_INT, 0, world()));
  ASSERT_TRUE(rank() != 0 || all == expected);
  OK(CALL(Scatterv, scatterv, all.data(), counts, starts, MPI_INT, back.data(), rank(), MPI_INT, 0, world()));
  ASSERT_TRUE(back == own);
  OK(CALL(Allgatherv, allgatherv, own.data(), rank(), MPI_INT, all.data(), counts, starts, MPI_INT, world()));
  ASSERT_TRUE(all == expected);
}

TEST_P(EachForm, AllgatherIntoColumns) {
  constexpr int kRows = 5;
  MPI_Datatype strided = MPI_DATATYPE_NULL, column = MPI_DATATYPE_NULL;
  OK(MPI_Type_vector(kRows, 1, size(), MPI_INT, &strided));
  OK(MPI_Type_create_resized(strided, 0, sizeof(int), &column));
  OK(MPI_Type_commit(&column));
  const Ints own = block(rank(), 0, kRows);
  Ints matrix(kRows * size());
  OK(CALL(Allgather, allgather, own.data(), kRows, MPI_INT, matrix.data(), 1, column, world()));
  for (int at = 0; at < kRows * size(); ++at) ASSERT_EQ(matrix[at], block(at % size(), 0, kRows)[at / size()]);
  OK(MPI_Type_free(&strided));
  OK(MPI_Type_free(&column));
}

TEST_P(EachForm, Alltoall) {
  for (const int count : kCounts) {
    const Ints out = joined(size(), [&](int to) { return block(rank(), to, count); });
    Ints in(out.size());
    OK(CALL(Alltoall, alltoall, out.data(), count, MPI_INT, in.data(), count, MPI_INT, world()));
    ASSERT_TRUE(in == joined(size(), [&](int from) { return block(from, rank(), count); }));
    OK(CALL(Alltoall, alltoall, MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, in.data(), count, MPI_INT, world()));
    ASSERT_TRUE(in == out);
  }
}

TEST_P(EachForm, AlltoallWithCountsAndTypes) {
  const Triangle parts(size());
  const Ints out = joined(size(), [](int to) { return block(rank(), to, to); });
  const Ints counts(size(), rank());
  Ints starts(size()), in(size() * rank());
  for (int from = 0; from < size(); ++from) starts[from] = from * rank();
  OK(CALL(Alltoallv, alltoallv, out.data(), parts.counts.data(), parts.starts.data(), MPI_INT, in.data(), counts.data(),
          starts.data(), MPI_INT, world()));
  ASSERT_TRUE(in == joined(size(), [](int from) { return block(from, rank(), rank()); }));

  const std::vector<MPI_Datatype> types(size(), MPI_INT);
  Ints offsets = parts.starts, back(out.size());
  for (int& offset : offsets) offset *= sizeof(int);
  for (int& offset : starts) offset *= sizeof(int);
  OK(CALL(Alltoallw, alltoallw, in.data(), counts.data(), starts.data(), types.data(), back.data(), parts.counts.data(),
          offsets.data(), types.data(), world()));
  ASSERT_TRUE(back == out);
}

TEST_P(EachForm, Sums) {
  for (const int count : {0, 3, 3'000, 70'001}) {
    const Ints own = block(rank(), 0, count);
    const Ints expected = sum_of_blocks(size(), count);
    Ints sums(count);
    OK(CALL(Reduce, reduce, own.data(), sums.data(), count, MPI_INT, MPI_SUM, size() / 2, world()));
    ASSERT_TRUE(rank() != size() / 2 || sums == expected);
    OK(CALL(Allreduce, allreduce, own.data(), sums.data(), count, MPI_INT, MPI_SUM, world()));
    ASSERT_TRUE(sums == expected);
    sums = own;
    OK(CALL(Allreduce, allreduce, MPI_IN_PLACE, sums.data(), count, MPI_INT, MPI_SUM, world()));
    ASSERT_TRUE(sums == expected);
    OK(CALL(Scan, scan, own.data(), sums.data(), count, MPI_INT, MPI_SUM, world()));
    ASSERT_TRUE(sums == sum_of_blocks(rank() + 1, count));
    OK(CALL(Exscan, exscan, own.data(), sums.data(), count, MPI_INT, MPI_SUM, world()));
    ASSERT_TRUE(rank() == 0 || sums == sum_of_blocks(rank(), count));
  }
}

TEST_P(EachForm, ReduceScatter) {
  const Triangle parts(size());
  const Ints own = block(rank(), 0, 4 * size() * size());
  const Ints sums = sum_of_blocks(size(), 4 * size() * size());
  Ints part(4);
  OK(CALL(Reduce_scatter_block, reduce_scatter_block, own.data(), part.data(), 4, MPI_INT, MPI_SUM, world()));
  ASSERT_TRUE(std::equal(part.begin(), part.end(), sums.begin() + 4 * rank()));
  part = own;
  OK(CALL(Reduce_scatter, reduce_scatter, MPI_IN_PLACE, part.data(), parts.counts.data(), MPI_INT, MPI_SUM, world()));
  ASSERT_TRUE(std::equal(part.begin(), part.begin() + rank(), sums.begin() + parts.starts[rank()]));
}

TEST_P(EachForm, PairsWithPadding) {
  struct Pair {
    double value;
    int rank;
  };
  std::vector<Pair> pairs(9'000);
  for (int at = 0; at < 9'000; ++at) pairs[at] = {at % size() == rank() ? 1.0 : 0.0, rank()};
  OK(CALL(Allreduce, allreduce, MPI_IN_PLACE, pairs.data(), 9'000, MPI_DOUBLE_INT, MPI_MAXLOC, world()));
  for (int at = 0; at < 9'000; ++at) ASSERT_EQ(pairs[at].rank, at % size());
}

// Joins ranges of ranks, and spoils the result unless they are adjacent and in order.
void join_ranges(void* in, void* inout, int* count, MPI_Datatype* /*type*/) {
  const int* left = static_cast<int*>(in);
  int* right = static_cast<int*>(inout);
  for (int at = 0; at < 2 * *count; at += 2) right[at] = left[at + 1] == right[at] ? left[at] : -1;
}

TEST_P(EachForm, OperationThatDoesNotCommute) {
  MPI_Op op = MPI_OP_NULL;
  OK(MPI_Op_create(join_ranges, 0, &op));
  const Ints own{rank(), rank() + 1};
  Ints range(2);
  OK(CALL(Reduce, reduce, own.data(), range.data(), 1, MPI_2INT, op, size() - 1, world()));
  ASSERT_TRUE(rank() != size() - 1 || range == (Ints{0, size()}));
  OK(CALL(Allreduce, allreduce, own.data(), range.data(), 1, MPI_2INT, op, world()));
  ASSERT_TRUE(range == (Ints{0, size()}));
  OK(CALL(Scan, scan, own.data(), range.data(), 1, MPI_2INT, op, world()));
  ASSERT_TRUE(range == (Ints{0, rank() + 1}));
  OK(MPI_Op_free(&op));
}

TEST_P(EachForm, NeighboursOnARing) {
  const int extent = size(), periodic = 1;
  MPI_Comm ring = MPI_COMM_NULL;
  OK(MPI_Cart_create(world(), 1, &extent, &periodic, 0, &ring));
  const int below = (rank() + size() - 1) % size(), above = (rank() + 1) % size();
  const Ints out{2 * rank(), 2 * rank() + 1}, ones{1, 1}, swapped{1, 0};
  Ints in(2);
  OK(CALL(Neighbor_allgather, neighbor_allgather, out.data(), 1, MPI_INT, in.data(), 1, MPI_INT, ring));
  ASSERT_TRUE(in == (Ints{2 * below, 2 * above}));
  OK(CALL(Neighbor_allgatherv, neighbor_allgatherv, out.data(), 1, MPI_INT, in.data(), ones.data(), swapped.data(),
          MPI_INT, ring));
  ASSERT_TRUE(in == (Ints{2 * above, 2 * below}));
  OK(CALL(Neighbor_alltoall, neighbor_alltoall, out.data(), 1, MPI_INT, in.data(), 1, MPI_INT, ring));
  ASSERT_TRUE(in == (Ints{2 * below + 1, 2 * above}));
  OK(CALL(Neighbor_alltoallv, neighbor_alltoallv, out.data(), ones.data(), swapped.data(), MPI_INT, in.data(),
          ones.data(), swapped.data(), MPI_INT, ring));
  ASSERT_TRUE(in == (Ints{2 * above + 1, 2 * below}));
  const std::array<MPI_Aint, 2> offsets{0, sizeof(int)};
  const std::array<MPI_Datatype, 2> types{MPI_INT, MPI_INT};
  OK(CALL(Neighbor_alltoallw, neighbor_alltoallw, out.data(), ones.data(), offsets.data(), types.data(), in.data(),
          ones.data(), offsets.data(), types.data(), ring));
  ASSERT_TRUE(in == (Ints{2 * below + 1, 2 * above}));
  OK(MPI_Comm_free(&ring));
}

TEST_P(EachForm, BetweenTwoGroups) {
  if (size() < 2) return;
  const int cut = (size() + 2) / 3;
  const bool lower = rank() < cut;
  MPI_Comm half = MPI_COMM_NULL, both = MPI_COMM_NULL;
  OK(MPI_Comm_split(world(), lower, 0, &half));
  OK(MPI_Intercomm_create(half, 0, world(), lower ? cut : 0, 5, &both));
  const int remote = size() - size(half), own_rank = rank(half);
  const int root = !lower ? 0 : own_rank == 0 ? MPI_ROOT : MPI_PROC_NULL;
  const Ints own = block(own_rank, 0, 2);
  const Ints theirs = joined(remote, [](int from) { return block(from, 0, 2); });

  OK(CALL(Barrier, barrier, both));
  int value = root == MPI_ROOT ? 7 : 0;
  OK(CALL(Bcast, bcast, &value, 1, MPI_INT, root, both));
  ASSERT_EQ(value, root == MPI_PROC_NULL ? 0 : 7);
  Ints all(2 * remote), pair(2);
  OK(CALL(Gather, gather, own.data(), 2, MPI_INT, all.data(), 2, MPI_INT, root, both));
  ASSERT_TRUE(root != MPI_ROOT || all == theirs);
  OK(CALL(Scatter, scatter, all.data(), 2, MPI_INT, pair.data(), 2, MPI_INT, root, both));
  ASSERT_TRUE(lower || pair == own);
  OK(CALL(Reduce, reduce, own.data(), pair.data(), 2, MPI_INT, MPI_SUM, root, both));
  ASSERT_TRUE(root != MPI_ROOT || pair == sum_of_blocks(remote, 2));
  OK(CALL(Allreduce, allreduce, own.data(), pair.data(), 2, MPI_INT, MPI_SUM, both));
  ASSERT_TRUE(pair == sum_of_blocks(remote, 2));
  OK(CALL(Allgather, allgather, own.data(), 2, MPI_INT, all.data(), 2, MPI_INT, both));
  ASSERT_TRUE(all == theirs);
  const Ints out = joined(remote, [&](int to) { return block(own_rank, to, 2); });
  OK(CALL(Alltoall, alltoall, out.data(), 2, MPI_INT, all.data(), 2, MPI_INT, both));
  ASSERT_TRUE(all == joined(remote, [&](int from) { return block(from, own_rank, 2); }));
  OK(MPI_Comm_free(&both));
  OK(MPI_Comm_free(&half));
}

TEST_P(EachForm, TruncationReachesTheShortRankAndHangsNobody) {
  const bool last = rank() == size() - 1 && size() > 1;
  Ints data = rank() == 0 ? Ints{1, 2} : Ints{0, 0};
  const int code = CALL(Bcast, bcast, data.data(), last ? 1 : 2, MPI_INT, 0, world());
  ASSERT_EQ(error_class(code), last ? MPI_ERR_TRUNCATE : MPI_SUCCESS);
  ASSERT_TRUE(data == (Ints{1, last ? 0 : 2}));
}

TEST_P(EachForm, BadArguments) {
  int in = 0, out = 0;
  EXPECT_EQ(error_class(CALL(Barrier, barrier, MPI_COMM_NULL)), MPI_ERR_COMM);
  EXPECT_EQ(error_class(CALL(Bcast, bcast, &in, 1, MPI_INT, size(), world())), MPI_ERR_ROOT);
  EXPECT_EQ(error_class(CALL(Bcast, bcast, &in, -1, MPI_INT, 0, world())), MPI_ERR_COUNT);
  EXPECT_EQ(error_class(CALL(Bcast, bcast, &in, 1, MPI_DATATYPE_NULL, 0, world())), MPI_ERR_TYPE);
  EXPECT_EQ(error_class(CALL(Allreduce, allreduce, &in, &out, 1, MPI_FLOAT, MPI_BAND, world())), MPI_ERR_OP);
  EXPECT_EQ(error_class(CALL(Allreduce, allreduce, &in, MPI_IN_PLACE, 1, MPI_INT, MPI_SUM, world())), MPI_ERR_BUFFER);
  EXPECT_EQ(error_class(CALL(Neighbor_alltoall, neighbor_alltoall, &in, 1, MPI_INT, &out, 1, MPI_INT, world())),
            MPI_ERR_TOPOLOGY);
}

TEST(Collectives, FloatingPointSumsAreTheSameBitsInAllRanks) {
  for (const int count : {5, 1'000, 40'000}) {
    std::vector<double> sums(count);
    for (int at = 0; at < count; ++at) sums[at] = (rank() % 2 ? 1e9 : 1e-3) / (3 + rank() + at);
    OK(MPI_Allreduce(MPI_IN_PLACE, sums.data(), count, MPI_DOUBLE, MPI_SUM, world()));
    std::vector<double> first = sums;
    OK(MPI_Bcast(first.data(), count, MPI_DOUBLE, 0, world()));
    ASSERT_TRUE(first == sums);
  }
}

TEST(Collectives, ManyAreInFlightAroundABlockingOne) {
  constexpr int kCalls = 100;
  Ints sums = block(rank(), 0, kCalls);
  std::vector<MPI_Request> requests(kCalls);
  for (int at = 0; at < kCalls; ++at) {
    OK(MPI_Iallreduce(MPI_IN_PLACE, &sums[at], 1, MPI_INT, MPI_SUM, world(), &requests[at]));
  }
  OK(MPI_Barrier(world()));
  for (int at = 0; at < kCalls; ++at) OK(MPI_Wait(&requests[rank() % 2 ? at : kCalls - 1 - at], MPI_STATUS_IGNORE));
  ASSERT_TRUE(sums == sum_of_blocks(size(), kCalls));
}

TEST(Collectives, PersistentOneOutlivesItsHandlesAndReadsItsBufferAtEachStart) {
  MPI_Comm comm = MPI_COMM_NULL;
  MPI_Datatype alternate = MPI_DATATYPE_NULL;
  OK(MPI_Comm_dup(world(), &comm));
  OK(MPI_Type_vector(2, 1, 2, MPI_INT, &alternate));
  OK(MPI_Type_commit(&alternate));
  std::array<int, 3> data{};
  MPI_Request request = MPI_REQUEST_NULL;
  OK(MPI_Bcast_init(data.data(), 1, alternate, 0, comm, MPI_INFO_NULL, &request));
  OK(MPI_Type_free(&alternate));
  OK(MPI_Comm_free(&comm));
  for (int round = 1; round <= 3; ++round) {
    data.fill(rank() == 0 ? round : 0);
    OK(MPI_Start(&request));
    OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
    ASSERT_TRUE(data == (std::array{round, rank() == 0 ? round : 0, round}));
  }
  OK(MPI_Request_free(&request));
}

TEST(Collectives, OneAddressForBothBuffersWorksInPlace) {
  const int root = size() - 1;
  Ints ranks(size());
  std::iota(ranks.begin(), ranks.end(), 0);
  Ints data(size(), rank());
  OK(MPI_Alltoall(data.data(), 1, MPI_INT, data.data(), 1, MPI_INT, world()));
  ASSERT_TRUE(data == ranks);
  OK(MPI_Scatter(data.data(), 1, MPI_INT, data.data(), 1, MPI_INT, root, world()));
  ASSERT_EQ(data[0], rank());
  OK(MPI_Allgather(data.data(), 1, MPI_INT, data.data(), 1, MPI_INT, world()));
  ASSERT_TRUE(data == ranks);
  OK(MPI_Allreduce(data.data(), data.data(), size(), MPI_INT, MPI_SUM, world()));
  ASSERT_EQ(data[root], root * size());
}

TEST(Collectives, LargeCountFormsTakeWideArrays) {
  const std::vector<MPI_Count> counts(size(), 1);
  std::vector<MPI_Aint> starts(size());
  std::iota(starts.rbegin(), starts.rend(), 0);
  const int own = rank();
  Ints all(size());
  OK(MPI_Allgatherv_c(&own, 1, MPI_INT, all.data(), counts.data(), starts.data(), MPI_INT, world()));
  ASSERT_TRUE(std::equal(all.begin(), all.end(), starts.begin()));
}

}  // namespace
