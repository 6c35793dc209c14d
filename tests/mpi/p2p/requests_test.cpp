// Tests, waits and cancels, and threads that use them at once.
#include <algorithm>
#include <thread>
#include <vector>

#include "mpi/suite.h"

namespace {

bool was_cancelled(const MPI_Status& status) {
  int flag = -1;
  MPI_Test_cancelled(&status, &flag);
  return flag == 1;
}

TEST(Requests, ACancelledReceiveMatchesNothing) {
  int value = 0;
  MPI_Request request;
  MPI_Status status;
  OK(MPI_Irecv(&value, 1, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_SELF, &request));
  OK(MPI_Cancel(&request));
  OK(MPI_Wait(&request, &status));
  EXPECT_TRUE(was_cancelled(status));
  const int sent = 4;
  int got = 0;
  OK(MPI_Sendrecv(&sent, 1, MPI_INT, 0, 0, &got, 1, MPI_INT, 0, 0, MPI_COMM_SELF, &status));
  EXPECT_EQ(got, 4);
  EXPECT_EQ(value, 0);
  EXPECT_FALSE(was_cancelled(status));
}

TEST(Requests, ACancelledSendIsNeverSeen) {
  for (const int count : {1, 5000, 400000}) {
    const std::vector<int> values(count);
    MPI_Request request;
    MPI_Status status;
    OK(MPI_Isend(values.data(), count, MPI_INT, (suite::rank() + 1) % suite::size(), 77, MPI_COMM_WORLD, &request));
    OK(MPI_Cancel(&request));
    OK(MPI_Wait(&request, &status));
    EXPECT_TRUE(was_cancelled(status));
    OK(MPI_Barrier(MPI_COMM_WORLD));
    int flag = 1;
    OK(MPI_Iprobe(MPI_ANY_SOURCE, 77, MPI_COMM_WORLD, &flag, MPI_STATUS_IGNORE));
    EXPECT_EQ(flag, 0);
    OK(MPI_Barrier(MPI_COMM_WORLD));
  }
}

TEST(Requests, AnyAndSomeReportEachOnceAndThenUndefined) {
  int values[4] = {};
  MPI_Request requests[5] = {MPI_REQUEST_NULL};
  for (int tag = 0; tag < 4; ++tag) OK(MPI_Irecv(&values[tag], 1, MPI_INT, 0, tag, MPI_COMM_SELF, &requests[tag + 1]));
  const auto send = [](int tag) { return MPI_Ssend(&tag, 1, MPI_INT, 0, tag, MPI_COMM_SELF); };
  int index = 0;
  int flag = 1;
  OK(MPI_Testany(5, requests, &index, &flag, MPI_STATUS_IGNORE));
  EXPECT_EQ(flag, 0);
  OK(send(2));
  OK(MPI_Request_get_status_any(5, requests, &index, &flag, MPI_STATUS_IGNORE));
  EXPECT_NE(requests[3], MPI_REQUEST_NULL);
  OK(MPI_Waitany(5, requests, &index, MPI_STATUS_IGNORE));
  EXPECT_EQ(index, 3);
  EXPECT_EQ(requests[3], MPI_REQUEST_NULL);

  OK(send(3));
  OK(send(0));
  OK(MPI_Testall(5, requests, &flag, MPI_STATUSES_IGNORE));
  EXPECT_EQ(flag, 0);
  int count = 0;
  int indices[5];
  MPI_Status statuses[5];
  OK(MPI_Waitsome(5, requests, &count, indices, statuses));
  ASSERT_EQ(count, 2);
  EXPECT_EQ(indices[0], 1);
  EXPECT_EQ(statuses[1].MPI_TAG, 3);
  OK(send(1));
  OK(MPI_Waitall(5, requests, MPI_STATUSES_IGNORE));
  OK(MPI_Testsome(5, requests, &count, indices, MPI_STATUSES_IGNORE));
  EXPECT_EQ(count, MPI_UNDEFINED);
}

TEST(Requests, OneFailureAmongManyIsReportedInItsStatus) {
  const int out[2] = {1, 2};
  int in[2];
  MPI_Request requests[2];
  MPI_Status statuses[2];
  for (int tag = 0; tag < 2; ++tag) OK(MPI_Irecv(&in[tag], 1, MPI_INT, 0, tag, MPI_COMM_SELF, &requests[tag]));
  for (int tag = 0; tag < 2; ++tag) OK(MPI_Send(out, tag + 1, MPI_INT, 0, tag, MPI_COMM_SELF));
  EXPECT_EQ(suite::error_class(MPI_Waitall(2, requests, statuses)), MPI_ERR_IN_STATUS);
  EXPECT_EQ(statuses[0].MPI_ERROR, MPI_SUCCESS);
  EXPECT_EQ(suite::error_class(statuses[1].MPI_ERROR), MPI_ERR_TRUNCATE);
}

TEST(Requests, APersistentOneRunsAgainButNotTwiceAtOnce) {
  int out = 0;
  int in = -1;
  MPI_Request requests[2];
  OK(MPI_Recv_init(&in, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_SELF, &requests[0]));
  OK(MPI_Ssend_init(&out, 1, MPI_INT, 0, 3, MPI_COMM_SELF, &requests[1]));
  for (out = 0; out < 3; ++out) {
    OK(MPI_Startall(2, requests));
    EXPECT_EQ(suite::error_class(MPI_Start(&requests[0])), MPI_ERR_REQUEST);
    OK(MPI_Waitall(2, requests, MPI_STATUSES_IGNORE));
    EXPECT_EQ(in, out);
  }
  for (MPI_Request& request : requests) OK(MPI_Request_free(&request));
}

TEST(Requests, CancellingOneThatIsNotStartedDoesNothing) {
  const int out = 5;
  int in = 0;
  MPI_Request request;
  OK(MPI_Recv_init(&in, 1, MPI_INT, 0, 0, MPI_COMM_SELF, &request));
  OK(MPI_Cancel(&request));
  OK(MPI_Start(&request));
  OK(MPI_Send(&out, 1, MPI_INT, 0, 0, MPI_COMM_SELF));
  OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
  EXPECT_EQ(in, out);
  OK(MPI_Request_free(&request));
}

TEST(Requests, FreeingACommunicatorDetachesItsBuffer) {
  const int out = 0;
  MPI_Comm comm;
  MPI_Request request;
  OK(MPI_Comm_dup(MPI_COMM_SELF, &comm));
  OK(MPI_Comm_attach_buffer(comm, MPI_BUFFER_AUTOMATIC, 0));
  OK(MPI_Bsend_init(&out, 1, MPI_INT, 0, 0, comm, &request));
  OK(MPI_Comm_free(&comm));
  OK(MPI_Start(&request));
  EXPECT_EQ(suite::error_class(MPI_Wait(&request, MPI_STATUS_IGNORE)), MPI_ERR_BUFFER);
  OK(MPI_Request_free(&request));
}

TEST(Requests, AnotherThreadCompletesAGeneralizedOne) {
  int frees = 0;
  MPI_Request request;
  OK(MPI_Grequest_start([](void*, MPI_Status* status) { return MPI_Status_set_tag(status, 12); },
                        [](void* count) { return ++*static_cast<int*>(count), int{MPI_SUCCESS}; },
                        [](void*, int) { return int{MPI_SUCCESS}; }, &frees, &request));
  std::thread completer([request] { MPI_Grequest_complete(request); });
  MPI_Status status;
  EXPECT_EQ(MPI_Wait(&request, &status), MPI_SUCCESS);
  completer.join();
  EXPECT_EQ(status.MPI_TAG, 12);
  EXPECT_EQ(frees, 1);
}

TEST(Requests, ThreadsExchangeAtOnce) {
  const int next = (suite::rank() + 1) % suite::size();
  const int previous = (suite::rank() + suite::size() - 1) % suite::size();
  std::vector<std::thread> threads(4);
  for (int tag = 0; tag < 4; ++tag) {
    threads[tag] = std::thread([=] {
      for (int step = 0; step < 40; ++step) {
        std::vector<int> values(step % 8 == 0 ? 30000 : 3, step * 4 + tag + 1000 * suite::rank());
        MPI_Sendrecv_replace(values.data(), static_cast<int>(values.size()), MPI_INT, next, tag, previous, tag,
                             MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        EXPECT_EQ(values.back(), step * 4 + tag + 1000 * previous);
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
}

}  // namespace
