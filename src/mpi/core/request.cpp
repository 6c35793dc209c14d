#include "mpi/core/request.h"

#include "mpi/core/progress.h"

namespace belay::mpi {

[[gnu::noinline]] void Request::complete_with_error(int code, const std::string& text) {
  failure_ = std::make_unique<Error>(code, text, subject_);
  complete();
}

void finish(Request& request, MPI_Status* status) {
  wait_until([&] { return request.state() != Request::State::active; });
  request.query();
  request.outcome.store(status);
  const std::unique_ptr<Error> failure = request.reset();
  request.retire();
  if (failure) throw Error(*failure);
}

}  // namespace belay::mpi
