// Collectives on datatypes and buffers that lie in unusual ways.
#include <numeric>
#include <vector>

#include "mpi/suite.h"

namespace {

using suite::rank;
using suite::size;

// `count` ints `stride` apart, the first at index `first`, in a type whose extent is `extent` ints.
MPI_Datatype spread_ints(int first, int count, int stride, int extent) {
  std::vector<int> places(count);
  for (int at = 0; at < count; ++at) places[at] = first + at * stride;
  MPI_Datatype spread = MPI_DATATYPE_NULL;
  MPI_Datatype resized = MPI_DATATYPE_NULL;
  MPI_Type_create_indexed_block(count, 1, places.data(), MPI_INT, &spread);
  MPI_Type_create_resized(spread, 0, extent * MPI_Aint{sizeof(int)}, &resized);
  MPI_Type_free(&spread);
  MPI_Type_commit(&resized);
  return resized;
}

std::vector<int> counted_from(int first, int count) {
  std::vector<int> values(count);
  std::iota(values.begin(), values.end(), first);
  return values;
}

TEST(Layouts, ColumnsOfAMatrixAreReduced) {
  constexpr int kRows = 3;
  for (const int columns : {2, 5'000}) {
    MPI_Datatype column = spread_ints(0, kRows, columns, 1);
    const std::vector<int> own = counted_from(rank(), kRows * columns);
    std::vector<int> sums(own.size());
    OK(MPI_Allreduce(own.data(), sums.data(), columns, column, MPI_SUM, MPI_COMM_WORLD));
    for (int at = 0; at < kRows * columns; ++at) ASSERT_EQ(sums[at], size() * at + size() * (size() - 1) / 2);
    OK(MPI_Type_free(&column));
  }
}

TEST(Layouts, ItemsThatHoldNothingAreReduced) {
  MPI_Datatype empty = MPI_DATATYPE_NULL;
  OK(MPI_Type_contiguous(0, MPI_INT, &empty));
  OK(MPI_Type_commit(&empty));
  const int own = 1;
  int untouched = 7;
  OK(MPI_Allreduce(&own, &untouched, 2, empty, MPI_SUM, MPI_COMM_WORLD));
  OK(MPI_Reduce(&own, &untouched, 2, empty, MPI_SUM, 0, MPI_COMM_WORLD));
  OK(MPI_Scan(&own, &untouched, 2, empty, MPI_SUM, MPI_COMM_WORLD));
  EXPECT_EQ(untouched, 7);
  OK(MPI_Type_free(&empty));
}

TEST(Layouts, DatatypesKeepTheTwoSidesOfOneArrayApart) {
  MPI_Datatype even = spread_ints(0, 1, 1, 2);
  MPI_Datatype odd = spread_ints(1, 1, 1, 2);
  std::vector<int> both = counted_from(1000 * rank(), 2 * size());
  OK(MPI_Alltoall(both.data(), 1, even, both.data(), 1, odd, MPI_COMM_WORLD));
  for (int peer = 0; peer < size(); ++peer) {
    ASSERT_EQ(both[2 * peer], 1000 * rank() + 2 * peer);
    ASSERT_EQ(both[2 * peer + 1], 1000 * peer + 2 * rank());
  }
  OK(MPI_Type_free(&even));
  OK(MPI_Type_free(&odd));
}

// The blocks are too long to leave before their receives are posted.
TEST(Layouts, VaryingCountsAllowOneAddressForBothBuffers) {
  constexpr int kCount = 40'000;
  const int root = size() - 1;
  const std::vector<int> counts(size(), kCount);
  std::vector<int> starts(size());
  for (int peer = 0; peer < size(); ++peer) starts[peer] = peer * kCount;
  const std::vector<int> whole = counted_from(0, size() * kCount);

  std::vector<int> data = counted_from(rank() * kCount, size() * kCount);
  OK(MPI_Allgatherv(data.data(), kCount, MPI_INT, data.data(), counts.data(), starts.data(), MPI_INT, MPI_COMM_WORLD));
  ASSERT_TRUE(data == whole);
  OK(MPI_Alltoallv(data.data(), counts.data(), starts.data(), MPI_INT, data.data(), counts.data(), starts.data(),
                   MPI_INT, MPI_COMM_WORLD));
  for (int at = 0; at < size() * kCount; ++at) ASSERT_EQ(data[at], rank() * kCount + at % kCount);
  OK(MPI_Gatherv(data.data(), kCount, MPI_INT, data.data(), counts.data(), starts.data(), MPI_INT, root,
                 MPI_COMM_WORLD));
  ASSERT_TRUE(rank() != root || data == whole);
  OK(MPI_Scatterv(data.data(), counts.data(), starts.data(), MPI_INT, data.data(), kCount, MPI_INT, root,
                  MPI_COMM_WORLD));
  data.resize(kCount);
  ASSERT_TRUE(data == counted_from(rank() * kCount, kCount));
}

}  // namespace
