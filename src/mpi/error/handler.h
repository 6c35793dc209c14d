// Error handlers, and the slot that holds one in a communicator, window, file or session. raise() finds the slot of
// any object that derives from HasErrorHandler.
#pragma once

#include <mpi.h>

#include "mpi/core/callback.h"
#include "mpi/core/error.h"
#include "mpi/core/object.h"

namespace belay::mpi {

class ErrorHandler final : public Handled<ErrorHandler, MPI_Errhandler, Kind::errhandler> {
 public:
  ErrorHandler() = default;
  ErrorHandler(Kind serves, Callback function) : serves_(serves), function_(function) {}

  static void install_predefined();
  // Throws unless the handler is predefined or was made for that kind of object.
  static ErrorHandler& for_kind(MPI_Errhandler handle, Kind kind);

  Kind serves() const { return serves_; }
  // Null for a predefined handler.
  const Callback& function() const { return function_; }

 private:
  Kind serves_ = Kind::errhandler;
  Callback function_;
};

class HasErrorHandler {
 public:
  // Null stands for MPI_ERRORS_ARE_FATAL, as long as nobody has chosen.
  Ref<ErrorHandler> error_handler;

 protected:
  ~HasErrorHandler() = default;
};

// The handler of MPI_FILE_NULL, which a newly opened file inherits.
Ref<ErrorHandler>& default_file_handler();

// The body of MPI_X_call_errhandler.
void call_error_handler(const Ref<ErrorHandler>& slot, CallbackObject object, int code);

// The argument of a call that makes an object without a parent. MPI_ERRHANDLER_NULL means the default.
inline Ref<ErrorHandler> initial_error_handler(MPI_Errhandler handle, Kind kind) {
  return handle == MPI_ERRHANDLER_NULL ? nullptr : &ErrorHandler::for_kind(handle, kind);
}

}  // namespace belay::mpi
