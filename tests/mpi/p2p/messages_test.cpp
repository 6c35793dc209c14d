// Every send mode, at sizes on both sides of each protocol's limit, expected and unexpected.
#include <numeric>
#include <vector>

#include "mpi/suite.h"

namespace {

const std::vector<int> kSizes = {0,    1,    9,    10,    16,    17,    383,   384,   1000,  1001,
                                 2075, 3072, 3073, 16384, 16385, 32768, 32769, 70001, 600011};

int next() { return (suite::rank() + 1) % suite::size(); }
int previous() { return (suite::rank() + suite::size() - 1) % suite::size(); }

std::vector<int> pattern(int rank, int count) {
  std::vector<int> values(count);
  std::iota(values.begin(), values.end(), rank * 1000003 + count);
  return values;
}

int count_of(const MPI_Status& status) {
  int count = -1;
  MPI_Get_count(&status, MPI_INT, &count);
  return count;
}

TEST(Messages, ArriveWholeInEveryModeWhetherOrNotExpected) {
  OK(MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0));
  for (const auto send : {MPI_Isend, MPI_Issend, MPI_Ibsend}) {
    for (const int count : kSizes) {
      for (const bool expected : {true, false}) {
        const std::vector<int> out = pattern(suite::rank(), count);
        std::vector<int> in(count + 1, -1);
        MPI_Request requests[2];
        MPI_Status statuses[2];
        const auto receive = [&] {
          return MPI_Irecv(in.data(), count + 1, MPI_INT, previous(), 5, MPI_COMM_WORLD, &requests[0]);
        };
        if (expected) {
          OK(receive());
          OK(MPI_Barrier(MPI_COMM_WORLD));
        }
        OK(send(out.data(), count, MPI_INT, next(), 5, MPI_COMM_WORLD, &requests[1]));
        if (!expected) {
          OK(MPI_Probe(previous(), 5, MPI_COMM_WORLD, &statuses[0]));
          ASSERT_EQ(count_of(statuses[0]), count);
          OK(receive());
        }
        OK(MPI_Waitall(2, requests, statuses));
        ASSERT_EQ(count_of(statuses[0]), count);
        ASSERT_EQ(in.back(), -1);
        in.pop_back();
        ASSERT_TRUE(in == pattern(previous(), count)) << count;
      }
    }
  }
  void* buffer = nullptr;
  int size = -1;
  OK(MPI_Buffer_detach(&buffer, &size));
  EXPECT_EQ(buffer, MPI_BUFFER_AUTOMATIC);
}

TEST(Messages, PassBetweenStridedAndContiguousBuffers) {
  for (const int count : kSizes) {
    MPI_Datatype strided;
    OK(MPI_Type_vector(count, 1, 2, MPI_INT, &strided));
    OK(MPI_Type_commit(&strided));
    const std::vector<int> out = pattern(suite::rank(), count);
    std::vector<int> spread(2 * count + 1, -1);
    std::vector<int> back(count);
    OK(MPI_Sendrecv(out.data(), count, MPI_INT, next(), 0, spread.data(), 1, strided, previous(), 0, MPI_COMM_WORLD,
                    MPI_STATUS_IGNORE));
    OK(MPI_Sendrecv(spread.data(), 1, strided, previous(), 0, back.data(), count, MPI_INT, next(), 0, MPI_COMM_WORLD,
                    MPI_STATUS_IGNORE));
    ASSERT_TRUE(back == out) << count;
    ASSERT_EQ(spread[count > 0 ? 1 : 0], -1);
    OK(MPI_Type_free(&strided));
  }
}

TEST(Messages, AreCutAtTheEndOfAShortBuffer) {
  for (const int count : kSizes) {
    if (count == 0) continue;
    const std::vector<int> out = pattern(suite::rank(), count);
    std::vector<int> in(count, -1);
    const int code = MPI_Sendrecv(out.data(), count, MPI_INT, next(), 0, in.data(), count / 2, MPI_INT, previous(), 0,
                                  MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    ASSERT_EQ(suite::error_class(code), MPI_ERR_TRUNCATE);
    std::vector<int> wanted = pattern(previous(), count);
    std::fill(wanted.begin() + count / 2, wanted.end(), -1);
    ASSERT_TRUE(in == wanted) << count;
  }
}

TEST(Messages, ReplaceTheirBuffer) {
  for (const int count : kSizes) {
    std::vector<int> values = pattern(suite::rank(), count);
    OK(MPI_Sendrecv_replace(values.data(), count, MPI_INT, next(), 0, previous(), 0, MPI_COMM_WORLD,
                            MPI_STATUS_IGNORE));
    ASSERT_TRUE(values == pattern(previous(), count));
    MPI_Request request;
    OK(MPI_Isendrecv_replace(values.data(), count, MPI_INT, previous(), 0, next(), 0, MPI_COMM_WORLD, &request));
    OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
    ASSERT_TRUE(values == pattern(suite::rank(), count));
  }
}

TEST(Messages, ASynchronousSendWaitsForItsReceive) {
  int value = 3;
  int flag = 1;
  MPI_Request request;
  OK(MPI_Issend(&value, 1, MPI_INT, next(), 1, MPI_COMM_WORLD, &request));
  OK(MPI_Probe(previous(), 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
  OK(MPI_Barrier(MPI_COMM_WORLD));
  OK(MPI_Test(&request, &flag, MPI_STATUS_IGNORE));
  EXPECT_EQ(flag, 0);
  OK(MPI_Barrier(MPI_COMM_WORLD));
  int got = 0;
  OK(MPI_Recv(&got, 1, MPI_INT, previous(), 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
  OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
  EXPECT_EQ(got, 3);
}

TEST(Messages, DoNotOvertakeWhateverTheWildcards) {
  constexpr int kCount = 3000;
  std::vector<int> values(kCount);
  std::vector<MPI_Request> requests(kCount);
  for (int index = 0; index < kCount; ++index) {
    values[index] = index;
    OK(MPI_Isend(&values[index], 1, MPI_INT, next(), index % 7, MPI_COMM_WORLD, &requests[index]));
  }
  for (int index = 0; index < kCount; ++index) {
    int got = -1;
    MPI_Status status;
    OK(MPI_Recv(&got, 1, MPI_INT, index % 2 ? MPI_ANY_SOURCE : previous(), index % 3 ? MPI_ANY_TAG : index % 7,
                MPI_COMM_WORLD, &status));
    ASSERT_EQ(got, index);
    ASSERT_EQ(status.MPI_SOURCE, previous());
    ASSERT_EQ(status.MPI_TAG, index % 7);
  }
  OK(MPI_Waitall(kCount, requests.data(), MPI_STATUSES_IGNORE));
}

TEST(Messages, GoToTheOldestReceiveThatFits) {
  int got[4] = {};
  MPI_Request requests[4];
  for (int index = 0; index < 4; ++index) {
    OK(MPI_Irecv(&got[index], 1, MPI_INT, index % 2 ? previous() : MPI_ANY_SOURCE, index < 2 ? MPI_ANY_TAG : 9,
                 MPI_COMM_WORLD, &requests[index]));
  }
  OK(MPI_Barrier(MPI_COMM_WORLD));
  for (int index = 0; index < 4; ++index) OK(MPI_Send(&index, 1, MPI_INT, next(), 9, MPI_COMM_WORLD));
  OK(MPI_Waitall(4, requests, MPI_STATUSES_IGNORE));
  for (int index = 0; index < 4; ++index) EXPECT_EQ(got[index], index);
}

TEST(Messages, AClaimedOneIsHiddenFromOtherReceives) {
  const std::vector<int> large = pattern(suite::rank(), 100000);
  const int small = 8;
  MPI_Request requests[2];
  OK(MPI_Isend(large.data(), 100000, MPI_INT, next(), 2, MPI_COMM_WORLD, &requests[0]));
  OK(MPI_Isend(&small, 1, MPI_INT, next(), 2, MPI_COMM_WORLD, &requests[1]));
  MPI_Message message;
  OK(MPI_Mprobe(MPI_ANY_SOURCE, 2, MPI_COMM_WORLD, &message, MPI_STATUS_IGNORE));
  std::vector<int> in(100000);
  OK(MPI_Recv(in.data(), 1, MPI_INT, previous(), 2, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
  EXPECT_EQ(in[0], small);
  OK(MPI_Mrecv(in.data(), 100000, MPI_INT, &message, MPI_STATUS_IGNORE));
  EXPECT_TRUE(in == pattern(previous(), 100000));
  EXPECT_EQ(message, MPI_MESSAGE_NULL);
  OK(MPI_Waitall(2, requests, MPI_STATUSES_IGNORE));
}

TEST(Messages, PartitionsArriveOneByOneInTheReceiversCut) {
  constexpr int kCount = 12000;
  std::vector<int> out = pattern(suite::rank(), kCount);
  std::vector<int> in(kCount);
  MPI_Request requests[2];
  OK(MPI_Psend_init(out.data(), 4, kCount / 4, MPI_INT, next(), 0, MPI_COMM_WORLD, MPI_INFO_NULL, &requests[0]));
  OK(MPI_Precv_init(in.data(), 2, kCount / 2, MPI_INT, previous(), 0, MPI_COMM_WORLD, MPI_INFO_NULL, &requests[1]));
  for (int round = 0; round < 3; ++round) {
    std::fill(in.begin(), in.end(), -1);
    OK(MPI_Startall(2, requests));
    OK(MPI_Pready_range(1, 3, requests[0]));
    int flag = 0;
    while (!flag) OK(MPI_Parrived(requests[1], 1, &flag));
    EXPECT_EQ(in.back(), pattern(previous(), kCount).back());
    OK(MPI_Parrived(requests[1], 0, &flag));
    EXPECT_EQ(flag, 0);
    OK(MPI_Barrier(MPI_COMM_WORLD));
    OK(MPI_Pready(0, requests[0]));
    OK(MPI_Waitall(2, requests, MPI_STATUSES_IGNORE));
    EXPECT_TRUE(in == pattern(previous(), kCount));
  }
  for (MPI_Request& request : requests) OK(MPI_Request_free(&request));
}

TEST(Messages, PartitionsComeFromEveryRankUnderOneTag) {
  const int own = suite::rank();
  std::vector<int> in(suite::size(), -1);
  std::vector<MPI_Request> sends(suite::size()), receives(suite::size());
  for (int peer = 0; peer < suite::size(); ++peer) {
    OK(MPI_Psend_init(&own, 1, 1, MPI_INT, peer, 0, MPI_COMM_WORLD, MPI_INFO_NULL, &sends[peer]));
    OK(MPI_Precv_init(&in[peer], 1, 1, MPI_INT, peer, 0, MPI_COMM_WORLD, MPI_INFO_NULL, &receives[peer]));
    OK(MPI_Start(&sends[peer]));
    OK(MPI_Start(&receives[peer]));
    OK(MPI_Pready(0, sends[peer]));
  }
  for (int peer = 0; peer < suite::size(); ++peer) {
    for (MPI_Request* request : {&sends[peer], &receives[peer]}) {
      OK(MPI_Wait(request, MPI_STATUS_IGNORE));
      OK(MPI_Request_free(request));
    }
    EXPECT_EQ(in[peer], peer);
  }
}

TEST(Messages, AnEmptyOneNeedsNoCommittedType) {
  MPI_Datatype uncommitted;
  MPI_Status status;
  OK(MPI_Type_contiguous(2, MPI_INT, &uncommitted));
  OK(MPI_Sendrecv(nullptr, 0, uncommitted, next(), 4, nullptr, 0, MPI_DATATYPE_NULL, previous(), 4, MPI_COMM_WORLD,
                  &status));
  EXPECT_EQ(status.MPI_SOURCE, previous());
  OK(MPI_Bcast(nullptr, 0, MPI_DATATYPE_NULL, 0, MPI_COMM_WORLD));
  OK(MPI_Type_free(&uncommitted));
}

TEST(Messages, WrongArgumentsGiveTheirErrorClass) {
  int value = 0;
  EXPECT_EQ(suite::error_class(MPI_Send(&value, 1, MPI_INT, suite::size(), 0, MPI_COMM_WORLD)), MPI_ERR_RANK);
  EXPECT_EQ(suite::error_class(MPI_Send(&value, 1, MPI_INT, 0, -1, MPI_COMM_WORLD)), MPI_ERR_TAG);
  EXPECT_EQ(suite::error_class(MPI_Send(&value, -1, MPI_INT, 0, 0, MPI_COMM_WORLD)), MPI_ERR_COUNT);
  EXPECT_EQ(suite::error_class(MPI_Send(&value, 1, MPI_DATATYPE_NULL, 0, 0, MPI_COMM_WORLD)), MPI_ERR_TYPE);
  EXPECT_EQ(suite::error_class(MPI_Send(&value, 1, MPI_INT, 0, 0, MPI_COMM_NULL)), MPI_ERR_COMM);
  EXPECT_EQ(suite::error_class(MPI_Send(nullptr, 1, MPI_INT, 0, 0, MPI_COMM_WORLD)), MPI_ERR_BUFFER);
  EXPECT_EQ(suite::error_class(MPI_Bsend(&value, 1, MPI_INT, 0, 0, MPI_COMM_WORLD)), MPI_ERR_BUFFER);
  EXPECT_EQ(suite::error_class(MPI_Irecv(&value, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, nullptr)), MPI_ERR_ARG);
}

}  // namespace
