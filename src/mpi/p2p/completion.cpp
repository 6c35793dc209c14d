// Starting, testing, waiting for, cancelling and freeing requests of any kind.
//
// Wait, Test and Request_get_status differ only in their patience and in whether they finish what they report, so
// each of their four forms (one, all, any, some) is written once.
#include <span>
#include <typeinfo>

#include "mpi/api.h"
#include "mpi/core/engine.h"
#include "mpi/p2p/awaited.h"
#include "mpi/p2p/requests.h"

namespace belay::mpi {
namespace {

// The program's array of requests. `finishing` is the same array, if what is reported is also finished.
class RequestArray {
 public:
  RequestArray(int count, const MPI_Request* handles, MPI_Request* finishing)
      : handles_(handles), finishing_(finishing), count_(count) {
    if (count < 0) error(MPI_ERR_COUNT, "the count of requests is {}, but must not be negative", count);
    if (count > 0) required(handles, "request");
    for (int index = 0; index < count; ++index) {
      if (handles[index] != MPI_REQUEST_NULL) Request::from(handles[index]);
    }
  }

  int count() const { return count_; }
  Request::State state(std::uint64_t index) const {
    const Request* request = Request::find(handles_[index]);
    return request ? request->state() : Request::State::inactive;
  }
  bool complete(std::uint64_t index) const {
    return index < static_cast<std::uint64_t>(count_) && state(index) == Request::State::complete;
  }
  std::optional<std::uint64_t> first_complete(int from) const {
    for (int index = from; index < count_; ++index) {
      if (complete(index)) return index;
    }
    return {};
  }
  void note_awaited(bool needs_all) const { awaited = {arch::thread_pointer(), handles_, count_, needs_all}; }
  // For a wait's condition.
  bool has_ended(int index) const { return state(index) != Request::State::active || (note_awaited(true), false); }
  bool all_inactive() const {
    for (int index = 0; index < count_; ++index) {
      if (state(index) != Request::State::inactive) return false;
    }
    return true;
  }

  // Stores the status of a request that is not active, and returns its error, if any.
  [[gnu::always_inline]] std::unique_ptr<Error> report(int index, MPI_Status* status) const {
    Request* request = Request::find(handles_[index]);
    if (!finishing_ || !request || request->state() != Request::State::complete || !is_plain(*request)) [[unlikely]]
      return report_with_care(index, status);
    request->outcome.store(status);
    request->withdraw();
    finishing_[index] = MPI_REQUEST_NULL;
    return nullptr;
  }

  // A send or a receive that has worked and is not persistent: it has no hooks to run and nothing to reset.
  static bool is_plain(const Request& request) {
    const std::type_info* type = &typeid(request);
    return (type == &typeid(SendRequest) || type == &typeid(ReceiveRequest)) && !request.persistent() &&
           !request.failure();
  }

  [[gnu::noinline]] std::unique_ptr<Error> report_with_care(int index, MPI_Status* status) const {
    const Ref<Request> request = Request::find(handles_[index]);
    if (!request || request->state() == Request::State::inactive) return store_empty(status), nullptr;
    std::unique_ptr<Error> failure;
    const auto attempt = [&](void (Request::*step)()) {
      try {
        (request.get()->*step)();
      } catch (const Error& thrown) {
        if (!failure) failure = std::make_unique<Error>(thrown);
      }
    };
    attempt(&Request::query);
    request->outcome.store(status);
    if (!finishing_) return request->failure() ? std::make_unique<Error>(*request->failure()) : std::move(failure);
    if (std::unique_ptr<Error> own = request->reset()) failure = std::move(own);
    attempt(&Request::retire);
    if (!request->persistent()) {
      request->withdraw();
      finishing_[index] = MPI_REQUEST_NULL;
    }
    return failure;
  }

  static void store_empty(MPI_Status* status) {
    Outcome{}.store(status);
    if (status != MPI_STATUS_IGNORE) status->MPI_ERROR = MPI_SUCCESS;
  }

 private:
  const MPI_Request* handles_;
  MPI_Request* finishing_;
  int count_;
};

// Fills an array of statuses, with their error fields, as other MPIs do even when nothing has failed.
class StatusArray {
 public:
  explicit StatusArray(MPI_Status* statuses) : statuses_(statuses) {}

  [[gnu::always_inline]] void report(const RequestArray& requests, int index) {
    MPI_Status* status = statuses_ == MPI_STATUSES_IGNORE ? MPI_STATUS_IGNORE : &statuses_[filled_];
    const std::unique_ptr<Error> failure = requests.report(index, status);
    if (status != MPI_STATUS_IGNORE) status->MPI_ERROR = failure ? failure->code : MPI_SUCCESS;
    if (failure && !first_failure_) [[unlikely]] {
      first_failure_ = std::make_unique<Error>(MPI_ERR_IN_STATUS, fmt::format("request {}: {}", index, failure->what()),
                                               failure->subject);
    }
    ++filled_;
  }
  int filled() const { return filled_; }
  void throw_if_failed() const {
    if (first_failure_) throw Error(*first_failure_);
  }

 private:
  MPI_Status* statuses_;
  int filled_ = 0;
  std::unique_ptr<Error> first_failure_;
};

void report_or_throw(const RequestArray& requests, int index, MPI_Status* status) {
  if (const std::unique_ptr<Error> failure = requests.report(index, status)) throw Error(*failure);
}

// In each form, `flag` is set before an error is thrown.
void complete_one(const RequestArray& request, Patience patience, int& flag, MPI_Status* status) {
  flag = request.state(0) == Request::State::inactive || test_or_wait(patience, [&] { return request.has_ended(0); });
  if (flag) report_or_throw(request, 0, status);
}

void complete_all(const RequestArray& requests, Patience patience, int& flag, MPI_Status* statuses) {
  int settled = 0;
  flag = patience == Patience::wait || test_or_wait(patience, [&] {
           while (settled < requests.count() && requests.state(settled) != Request::State::active) ++settled;
           return settled == requests.count();
         });
  if (!flag) return;
  // A wait reports the early ones while the others are on their way.
  StatusArray results(statuses);
  for (int index = 0; index < requests.count(); ++index) {
    wait_until([&] { return requests.has_ended(index); });
    results.report(requests, index);
  }
  results.throw_if_failed();
}

std::optional<std::uint64_t> choose_complete(const RequestArray& requests, Patience patience) {
  requests.note_awaited(false);
  return choose(
      channel::Choice::test, patience, [&] { return requests.first_complete(0); },
      [&](std::uint64_t index) { return requests.complete(index); });
}

void complete_any(const RequestArray& requests, Patience patience, int& index, int& flag, MPI_Status* status) {
  index = MPI_UNDEFINED;
  flag = requests.all_inactive();
  if (flag) return RequestArray::store_empty(status);
  const std::optional<std::uint64_t> chosen = choose_complete(requests, patience);
  if (!chosen) return;
  flag = true;
  index = static_cast<int>(*chosen);
  report_or_throw(requests, index, status);
}

void complete_some(const RequestArray& requests, Patience patience, int& count, int* indices, MPI_Status* statuses) {
  count = MPI_UNDEFINED;
  if (requests.all_inactive()) return;
  required(indices, "array_of_indices");
  StatusArray results(statuses);
  for (auto chosen = choose_complete(requests, patience); chosen;) {
    const int index = indices[results.filled()] = static_cast<int>(*chosen);
    results.report(requests, index);
    chosen = choose(
        channel::Choice::test, Patience::look, [&] { return requests.first_complete(index + 1); },
        [&](std::uint64_t next) { return requests.complete(next); });
  }
  count = results.filled();
  results.throw_if_failed();
}

Request& startable(MPI_Request handle) {
  Request& request = Request::from(handle);
  if (!request.persistent() || request.state() != Request::State::inactive) {
    throw Error(MPI_ERR_REQUEST,
                request.persistent() ? "the request is active; wait for it before starting it again"
                                     : "the request is not persistent",
                request.subject());
  }
  return request;
}

}  // namespace

[[gnu::flatten]] void api::Wait(MPI_Request* request, MPI_Status* status) {
  int flag = 0;
  complete_one({1, request, request}, Patience::wait, flag, status);
}

void api::Test(MPI_Request* request, int* flag, MPI_Status* status) {
  complete_one({1, request, request}, Patience::test, required(flag, "flag"), status);
}

void api::Request_get_status(MPI_Request request, int* flag, MPI_Status* status) {
  complete_one({1, &request, nullptr}, Patience::test, required(flag, "flag"), status);
}

[[gnu::flatten]] void api::Waitall(int count, MPI_Request requests[], MPI_Status statuses[]) {
  int flag = 0;
  complete_all({count, requests, requests}, Patience::wait, flag, statuses);
}

void api::Testall(int count, MPI_Request requests[], int* flag, MPI_Status statuses[]) {
  complete_all({count, requests, requests}, Patience::test, required(flag, "flag"), statuses);
}

void api::Request_get_status_all(int count, const MPI_Request requests[], int* flag, MPI_Status statuses[]) {
  complete_all({count, requests, nullptr}, Patience::test, required(flag, "flag"), statuses);
}

void api::Waitany(int count, MPI_Request requests[], int* index, MPI_Status* status) {
  int flag = 0;
  complete_any({count, requests, requests}, Patience::wait, required(index, "index"), flag, status);
}

void api::Testany(int count, MPI_Request requests[], int* index, int* flag, MPI_Status* status) {
  complete_any({count, requests, requests}, Patience::test, required(index, "index"), required(flag, "flag"), status);
}

void api::Request_get_status_any(int count, const MPI_Request requests[], int* index, int* flag, MPI_Status* status) {
  complete_any({count, requests, nullptr}, Patience::test, required(index, "index"), required(flag, "flag"), status);
}

void api::Waitsome(int count, MPI_Request requests[], int* outcount, int indices[], MPI_Status statuses[]) {
  complete_some({count, requests, requests}, Patience::wait, required(outcount, "outcount"), indices, statuses);
}

void api::Testsome(int count, MPI_Request requests[], int* outcount, int indices[], MPI_Status statuses[]) {
  complete_some({count, requests, requests}, Patience::test, required(outcount, "outcount"), indices, statuses);
}

void api::Request_get_status_some(int count, const MPI_Request requests[], int* outcount, int indices[],
                                  MPI_Status statuses[]) {
  complete_some({count, requests, nullptr}, Patience::test, required(outcount, "outcount"), indices, statuses);
}

void api::Start(MPI_Request* request) { Startall(1, request); }

void api::Startall(int count, MPI_Request requests[]) {
  const RequestArray checked(count, requests, nullptr);
  for (const MPI_Request handle : std::span(requests, checked.count())) startable(handle).activate();
}

void api::Cancel(MPI_Request* request) {
  const Ref<Request> cancelled = Request::from(required(request, "request"));
  // Under Open MPI programs cancel their persistent requests before they free them, whether started or not.
  if (cancelled->state() != Request::State::inactive) cancelled->cancel();
}

void api::Request_free(MPI_Request* request) {
  const Ref<Request> freed = Request::from(required(request, "request"));
  freed->abandon();
  freed->withdraw();
  *request = MPI_REQUEST_NULL;
}

}  // namespace belay::mpi
