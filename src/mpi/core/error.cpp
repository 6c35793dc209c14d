#include "mpi/core/error.h"

#include <mpi.h>

#include <new>

namespace belay::mpi {

void throw_error(int code, fmt::string_view format, fmt::format_args arguments) {
  throw Error(code, fmt::vformat(format, arguments));
}

void null_argument(const char* name) { error(MPI_ERR_ARG, "the argument '{}' is a null pointer", name); }

Error* capture(const std::exception& exception) noexcept {
  if (const auto* known = dynamic_cast<const Error*>(&exception)) return new (std::nothrow) Error(*known);
  const bool out_of_memory =
      dynamic_cast<const std::bad_alloc*>(&exception) || dynamic_cast<const std::length_error*>(&exception);
  if (out_of_memory) return new (std::nothrow) Error(MPI_ERR_NO_MEM, "out of memory");
  return new (std::nothrow) Error(MPI_ERR_OTHER, exception.what());
}

}  // namespace belay::mpi
