// MPI errors. The core throws them; the entry point catches, leaves the gate and raises them on an error handler.
#pragma once

#include <exception>
#include <string>

#include "base/error.h"

namespace belay::mpi {

class Error : public Failure {
 public:
  Error(int code, const std::string& text, int subject = 0) : Failure(text), code(code), subject(subject) {}

  int code;     // an MPI error class, or a code of the user's
  int subject;  // the handle whose error handler applies if the call has none among its arguments, or 0
};

[[noreturn, gnu::cold]] void throw_error(int code, fmt::string_view format, fmt::format_args arguments);

// The text says what was wrong and what would be right. The call's name and the rank are added later.
template <class... Args>
[[noreturn, gnu::cold, gnu::noinline]] void error(int code, fmt::format_string<Args...> format, Args... arguments) {
  throw_error(code, format, fmt::make_format_args(arguments...));
}

// Throws MPI_ERR_ARG for a null pointer.
[[noreturn, gnu::cold]] void null_argument(const char* name);
template <class T>
T& required(T* pointer, const char* name) {
  if (!pointer) null_argument(name);
  return *pointer;
}

// For an entry point's catch block: a copy of the exception as an MPI error, for raise().
[[gnu::cold]] Error* capture(const std::exception& exception) noexcept;

// Calls the error handler of `subject`, the integer value of the call's communicator, window, file or session handle
// (0 if it has none), and returns what the call should. Takes `error` over. Runs outside the gate and outside any
// catch block, since the user's handler may throw or jump. Defined in mpi/error.
[[gnu::cold]] int raise(const char* call, int subject, Error* error);

}  // namespace belay::mpi
