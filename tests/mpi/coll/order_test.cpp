#include "mpi/suite.h"

namespace {

TEST(CollectiveOrder, ANonblockingCallMayStartOnEitherSideOfABlockingOne) {
  const int one = 1;
  int sum = 0;
  MPI_Request request;
  if (suite::rank() != 0) {
    OK(MPI_Barrier(MPI_COMM_WORLD));
  }
  OK(MPI_Iallreduce(&one, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD, &request));
  if (suite::rank() == 0) {
    OK(MPI_Barrier(MPI_COMM_WORLD));
  }
  OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
  EXPECT_EQ(sum, suite::size());
}

}  // namespace
