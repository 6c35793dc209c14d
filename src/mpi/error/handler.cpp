#include "mpi/error/handler.h"

#include "mpi/comm/comm.h"
#include "mpi/core/entry.h"
#include "mpi/core/process.h"
#include "mpi/error/codes.h"

namespace belay::mpi {
namespace {

// A handler, and the object to call it for.
struct Recipient {
  const ErrorHandler* handler;
  CallbackObject object;
};

CallbackObject callback_object(Kind kind, std::uintptr_t name) {
  switch (kind) {
    case Kind::win: return name ? reinterpret_cast<MPI_Win>(name) : MPI_WIN_NULL;
    case Kind::file: return name ? reinterpret_cast<MPI_File>(name) : MPI_FILE_NULL;
    case Kind::session: return name ? reinterpret_cast<MPI_Session>(name) : MPI_SESSION_NULL;
    default: return name ? reinterpret_cast<MPI_Comm>(name) : MPI_COMM_NULL;
  }
}

// An error that belongs to no object goes to MPI_COMM_SELF since MPI 4, and went to MPI_COMM_WORLD before. Programs
// of both ages are served by taking the first of the two on which the program has set a handler.
Recipient default_recipient() {
  for (const MPI_Comm handle : {MPI_COMM_SELF, MPI_COMM_WORLD})
    if (const Comm* comm = Comm::find(handle); comm && comm->error_handler) return {comm->error_handler.get(), handle};
  return {nullptr, MPI_COMM_SELF};
}

Recipient find_recipient(int subject, const Error& failure) {
  for (const int name : {subject, failure.subject}) {
    const Object* object = handles.find(name);
    if (const auto* owner = dynamic_cast<const HasErrorHandler*>(object))
      return {owner->error_handler.get(), callback_object(object->kind(), name)};
    if (const auto* handler = dynamic_cast<const ErrorHandler*>(object))
      return {handler, callback_object(handler->serves(), 0)};
    if (name == handle_value(MPI_FILE_NULL) || failure.code == MPI_ERR_FILE)
      return {default_file_handler().get(), MPI_FILE_NULL};
  }
  return default_recipient();
}

// Does all that a predefined handler does. Returns the user's function, if that is to be called.
Callback apply_handler(const ErrorHandler* handler, const char* call, int code, const char* cause) {
  if (handler && (handler->function() || handler->handle() == MPI_ERRORS_RETURN)) return handler->function();
  const int error_class = class_of_code(code);
  const std::string who = process.rank < 0 ? "" : fmt::format("rank {}: ", process.rank);
  abort_job(error_class > MPI_SUCCESS && error_class <= MPI_ERR_ABI ? error_class : 1,
            fmt::format("{}{} failed with {}: {}", who, call, name_of_code(code), cause));
}

}  // namespace

int raise(const char* call, int subject, Error* error) {
  const int code = error->code;
  Callback function;
  CallbackObject object = MPI_COMM_NULL;
  {
    const Entry entry(call, Allowed::always);
    const std::unique_ptr<Error> failure(error);
    const Recipient recipient = find_recipient(subject, *failure);
    remember_detail(code, call, failure->what());
    function = apply_handler(recipient.handler, call, code, failure->what());
    object = recipient.object;
  }
  return function ? function.handle_error(object, code) : code;
}

void ErrorHandler::install_predefined() {
  for (const MPI_Errhandler handle : {MPI_ERRORS_ARE_FATAL, MPI_ERRORS_ABORT, MPI_ERRORS_RETURN})
    (new ErrorHandler)->predefine(handle);
}

ErrorHandler& ErrorHandler::for_kind(MPI_Errhandler handle, Kind kind) {
  ErrorHandler& handler = from(handle);
  if (!handler.predefined() && handler.serves_ != kind)
    error(MPI_ERR_ARG, "the error handler was made for another kind of object");
  return handler;
}

Ref<ErrorHandler>& default_file_handler() {
  static constinit Ref<ErrorHandler>* slot = nullptr;
  if (!slot) slot = new Ref<ErrorHandler>(ErrorHandler::from(MPI_ERRORS_RETURN));
  return *slot;
}

void call_error_handler(const Ref<ErrorHandler>& slot, CallbackObject object, int code) {
  const Callback function = apply_handler(slot.get(), gate.call(), code, "the program raised this error itself");
  if (!function) return;
  const Outside outside;
  function.handle_error(object, code);
}

}  // namespace belay::mpi
