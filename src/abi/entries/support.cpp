#include "abi/entries/support.h"

#include <memory>

namespace belay::mpi {

ColdEntry::ColdEntry(const char* call, Allowed allowed) : entry_(call, allowed) {}
ColdEntry::~ColdEntry() = default;

void refuse_dynamic_processes() {
  error(MPI_ERR_UNSUPPORTED_OPERATION,
        "Belay does not support dynamic processes (spawn, connect, accept, join and name publishing); "
        "start all ranks with the job");
}

BELAY_EXPORT int belay_raise(const char* call, int code, const char* text) {
  return raise(call, 0, capture(Error(code, text)));
}

int tool_error_code(Error* error) {
  const std::unique_ptr<Error> owned(error);
  if (owned->code >= MPI_T_ERR_CANNOT_INIT) return owned->code;
  return owned->code == MPI_ERR_NO_MEM ? MPI_T_ERR_MEMORY : MPI_T_ERR_INVALID;
}

}  // namespace belay::mpi
