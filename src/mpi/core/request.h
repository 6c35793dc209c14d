// What every kind of request has in common. MPI_Start, MPI_Cancel, MPI_Request_free and all tests and waits work on
// this alone.
//
//   nonblocking   *request = object->launch();
//   persistent    *request = object->persist();      each MPI_Start then calls begin()
//
// An active request keeps itself alive, so the program may free it at any time.
#pragma once

#include <mpi.h>

#include <memory>
#include <string>

#include "mpi/core/error.h"
#include "mpi/core/object.h"
#include "mpi/core/status.h"

namespace belay::mpi {

class Request : public Handled<Request, MPI_Request, Kind::request> {
 public:
  enum class State : std::uint8_t { inactive, active, complete };

  // `subject` is the name() of the communicator, window or file whose error handler applies.
  explicit Request(int subject) : subject_(subject) {}

  MPI_Request launch() {
    const MPI_Request handle = publish_active();
    begin();
    return handle;
  }
  // The first half of launch(), for a caller that knows which begin() must follow.
  MPI_Request publish_active() {
    const MPI_Request handle = publish();
    state_ = State::active;
    retain();
    return handle;
  }
  // For a request whose work was done before it was made.
  MPI_Request publish_complete() {
    state_ = State::complete;
    return publish();
  }
  MPI_Request persist() {
    persistent_ = true;
    return publish();
  }
  // For a request that the library itself waits on, and for MPI_Start.
  void activate() {
    state_ = State::active;
    outcome = {};
    retain();
    begin();
  }

  // These may destroy the request. They may be called from a Listener, a Task or begin().
  void complete() {
    state_ = State::complete;
    release();
  }
  void complete_with_error(int code, const std::string& text);

  State state() const { return state_; }
  bool persistent() const { return persistent_; }
  int subject() const { return subject_; }
  const Error* failure() const { return failure_.get(); }

  // MPI_Cancel, on a request that is not inactive. By default it has no effect.
  virtual void cancel() {}
  // Runs in the program's call that finds it complete, and may go Outside. It may change `outcome` or throw.
  virtual void query() {}
  // Runs once per start, when a test or wait has reported it. May go Outside or throw.
  virtual void retire() {}
  // MPI_Request_free. May go Outside or throw.
  virtual void abandon() {}

  // For the test or wait that has reported it: makes it inactive, and gives its error, if any.
  std::unique_ptr<Error> reset() {
    state_ = State::inactive;
    return std::move(failure_);
  }

  Outcome outcome;

 protected:
  // Starts the work. Arguments were checked before, so it does not throw.
  virtual void begin() = 0;
  // Makes a complete request active again, to wait for the answer to a cancel.
  void reopen() {
    state_ = State::active;
    retain();
  }

 private:
  State state_ = State::inactive;
  bool persistent_ = false;
  int subject_;
  std::unique_ptr<Error> failure_;
};

// Waits, stores the status, makes the request inactive and throws its error, if any. For the library's own use.
void finish(Request& request, MPI_Status* status = MPI_STATUS_IGNORE);

}  // namespace belay::mpi
