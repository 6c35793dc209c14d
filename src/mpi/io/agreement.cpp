#include "mpi/io/agreement.h"

#include <cstring>

#include "mpi/coll/coll.h"

namespace belay::mpi {

std::int64_t Verdict::agree(Comm& comm, std::int64_t value) {
  std::int64_t greatest[] = {value, failure_ ? comm.size() - comm.rank() : 0};
  coll::allreduce(comm, greatest, 2, MPI_INT64_T, MPI_MAX);
  if (greatest[1] == 0) return greatest[0];

  const int culprit = comm.size() - static_cast<int>(greatest[1]);
  struct {
    int code;
    char text[MPI_MAX_ERROR_STRING];
  } report{};
  if (failure_) {
    report.code = failure_->code;
    std::strncpy(report.text, failure_->what(), sizeof report.text - 1);
  }
  coll::broadcast(comm, &report, sizeof report, culprit);
  if (failure_) throw Error(*failure_);
  error(report.code, "in rank {} of the file's group: {}", culprit, std::string_view(report.text));
}

std::int64_t in_first_rank(Comm& comm, const std::function<std::int64_t()>& step) {
  coll::barrier(comm);
  Verdict verdict;
  std::int64_t result = 0;
  if (comm.rank() == 0) verdict.attempt([&] { result = step(); });
  return verdict.agree(comm, result);
}

void check_same(Comm& comm, std::int64_t value, const char* name) {
  std::int64_t extremes[] = {value, ~value};
  coll::allreduce(comm, extremes, 2, MPI_INT64_T, MPI_MAX);
  if (extremes[0] == ~extremes[1]) return;
  error(MPI_ERR_NOT_SAME, "{} must be the same in all ranks, but ranges from {} to {}", name, ~extremes[1],
        extremes[0]);
}

}  // namespace belay::mpi
