// The MPI_X_*_errhandler calls, which are the same for all four kinds of object.

#include "mpi/api.h"
#include "mpi/comm/comm.h"
#include "mpi/env/session.h"
#include "mpi/error/handler.h"
#include "mpi/io/file.h"
#include "mpi/rma/window.h"

namespace belay::mpi {
namespace {

Ref<ErrorHandler>& handler_slot(MPI_Comm comm) { return Comm::from(comm).error_handler; }
Ref<ErrorHandler>& handler_slot(MPI_Session session) { return Session::from(session).error_handler; }
Ref<ErrorHandler>& handler_slot(MPI_Win window) { return rma::Window::from(window).error_handler; }
Ref<ErrorHandler>& handler_slot(MPI_File file) {
  return file == MPI_FILE_NULL ? default_file_handler() : File::from(file).error_handler;
}

void create_error_handler(Kind kind, Callback function, MPI_Errhandler* handle) {
  if (!function) null_argument("the handler's function");
  MPI_Errhandler& result = required(handle, "errhandler");
  result = make<ErrorHandler>(kind, function)->publish();
}

void get_error_handler(const Ref<ErrorHandler>& slot, MPI_Errhandler* handle) {
  MPI_Errhandler& result = required(handle, "errhandler");
  result = slot ? slot->publish() : MPI_ERRORS_ARE_FATAL;
}

void set_error_handler(Ref<ErrorHandler>& slot, Kind kind, MPI_Errhandler handle) {
  slot = ErrorHandler::for_kind(handle, kind);
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the standard names them after the kind
#define BELAY_HANDLER_CALLS(X, kind)                                         \
  void api::X##_create_errhandler(Callback function, MPI_Errhandler* made) { \
    create_error_handler(kind, function, made);                              \
  }                                                                          \
  void api::X##_get_errhandler(MPI_##X object, MPI_Errhandler* found) {      \
    get_error_handler(handler_slot(object), found);                          \
  }                                                                          \
  void api::X##_set_errhandler(MPI_##X object, MPI_Errhandler given) {       \
    set_error_handler(handler_slot(object), kind, given);                    \
  }                                                                          \
  void api::X##_call_errhandler(MPI_##X object, int code) { call_error_handler(handler_slot(object), object, code); }
BELAY_HANDLER_CALLS(Comm, Kind::comm)
BELAY_HANDLER_CALLS(File, Kind::file)
BELAY_HANDLER_CALLS(Session, Kind::session)
BELAY_HANDLER_CALLS(Win, Kind::win)
#undef BELAY_HANDLER_CALLS
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

void api::Errhandler_free(MPI_Errhandler* errhandler) {
  ErrorHandler::from(required(errhandler, "errhandler")).withdraw();
  *errhandler = MPI_ERRHANDLER_NULL;
}

}  // namespace belay::mpi
