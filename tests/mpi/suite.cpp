#include "suite.h"

#include <cstdio>

int suite::rank(MPI_Comm comm) {
  int rank = -1;
  MPI_Comm_rank(comm, &rank);
  return rank;
}

int suite::size(MPI_Comm comm) {
  int size = -1;
  MPI_Comm_size(comm, &size);
  return size;
}

int suite::error_class(int code) {
  int result = -1;
  MPI_Error_class(code, &result);
  return result;
}

namespace {

class JobListener : public testing::EmptyTestEventListener {
  void OnTestStart(const testing::TestInfo& test) override {
    name_ = std::string(test.test_suite_name()) + "." + test.name();
  }
  void OnTestPartResult(const testing::TestPartResult& result) override {
    if (!result.failed()) return;
    std::fprintf(stderr, "rank %d of %d: %s: %s:%d: %s\n", suite::rank(), suite::size(), name_.c_str(),
                 result.file_name(), result.line_number(), result.message());
    MPI_Abort(MPI_COMM_WORLD, 1);
  }
  void OnTestEnd(const testing::TestInfo& /*test*/) override { MPI_Barrier(MPI_COMM_WORLD); }
  void OnTestProgramEnd(const testing::UnitTest& tests) override {
    if (suite::rank() == 0) std::printf("%d cases passed\n", tests.successful_test_count());
  }

  std::string name_;
};

}  // namespace

int main(int argc, char** argv) {
  int provided = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
  testing::InitGoogleTest(&argc, argv);
  auto& listeners = testing::UnitTest::GetInstance()->listeners();
  delete listeners.Release(listeners.default_result_printer());
  listeners.Append(new JobListener);
  const int status = RUN_ALL_TESTS();
  MPI_Finalize();
  return status;
}
