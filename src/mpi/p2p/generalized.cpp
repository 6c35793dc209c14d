// Generalized requests, which the program completes itself.
#include "mpi/api.h"
#include "mpi/core/engine.h"
#include "mpi/p2p/requests.h"

namespace belay::mpi {
namespace {

class GeneralizedRequest final : public Request {
 public:
  GeneralizedRequest(Callback query, Callback free, Callback cancel, void* state)
      : Request(0), query_(query), free_(free), cancel_(cancel), user_state_(state) {}

  void cancel() override {
    const bool is_complete = state() == State::complete;
    call(cancel_, "cancel", [&] { return cancel_.cancel_request(user_state_, is_complete); });
  }

  void query() override {
    MPI_Status status{};
    outcome.store(&status);
    call(query_, "query", [&] { return query_.query_request(user_state_, &status); });
    outcome = {status.MPI_SOURCE, status.MPI_TAG, status_bytes(status), status_cancelled(status)};
  }

  void retire() override {
    call(free_, "free", [&] { return free_.free_request(user_state_); });
  }

  // The program completes it by its handle even after freeing it, so the handle stays until then.
  void abandon() override {
    if (state() == State::complete) return retire();
    abandoned_ = true;
    publish();
  }

  void declare_complete() {
    if (state() != State::active) error(MPI_ERR_REQUEST, "the request has been completed already");
    const Ref<Request> keep = this;
    complete();
    engine.doorbell->ring();
    if (!abandoned_) return;
    withdraw();
    retire();
  }

 private:
  void begin() override {}

  template <class Invoke>
  static void call(const Callback& function, const char* role, Invoke&& invoke) {
    if (!function) return;
    int code = MPI_SUCCESS;
    {
      const Outside outside;
      code = invoke();
    }
    if (code != MPI_SUCCESS) error(code, "the {} function of the generalized request failed", role);
  }

  Callback query_;
  Callback free_;
  Callback cancel_;
  void* user_state_;
  bool abandoned_ = false;
};

}  // namespace

void api::Grequest_start(Callback query_fn, Callback free_fn, Callback cancel_fn, void* extra_state,
                         MPI_Request* request) {
  launch<GeneralizedRequest>(request, query_fn, free_fn, cancel_fn, extra_state);
}

void api::Grequest_complete(MPI_Request request) {
  auto* generalized = dynamic_cast<GeneralizedRequest*>(&Request::from(request));
  if (!generalized) error(MPI_ERR_REQUEST, "the request did not come from MPI_Grequest_start");
  generalized->declare_complete();
}

}  // namespace belay::mpi
