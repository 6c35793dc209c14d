// The fields of a status that do not depend on a datatype.
#include "mpi/core/status.h"

#include "mpi/api.h"
#include "mpi/core/error.h"

namespace belay::mpi {

void api::Status_get_source(const MPI_Status* status, int* source) {
  required(source, "source") = required(status, "status").MPI_SOURCE;
}
void api::Status_get_tag(const MPI_Status* status, int* tag) {
  required(tag, "tag") = required(status, "status").MPI_TAG;
}
void api::Status_get_error(const MPI_Status* status, int* error) {
  required(error, "error") = required(status, "status").MPI_ERROR;
}
void api::Test_cancelled(const MPI_Status* status, int* flag) {
  required(flag, "flag") = status_cancelled(required(status, "status"));
}

void api::Status_set_source(MPI_Status* status, int source) { required(status, "status").MPI_SOURCE = source; }
void api::Status_set_tag(MPI_Status* status, int tag) { required(status, "status").MPI_TAG = tag; }
void api::Status_set_error(MPI_Status* status, int error) { required(status, "status").MPI_ERROR = error; }
void api::Status_set_cancelled(MPI_Status* status, int flag) {
  set_status_cancelled(required(status, "status"), flag != 0);
}

}  // namespace belay::mpi
