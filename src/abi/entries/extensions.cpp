#include "abi/binding/numbers.h"
#include "abi/entries/support.h"
#include "mpi/error/handler.h"

namespace belay::mpi::api {

void Comm_failure_ack(MPI_Comm comm) {
  int size = 0;
  Comm_size(comm, &size);  // checks the handle
}

void Comm_ack_failed(MPI_Comm comm, int, int* num_acked) {
  Comm_failure_ack(comm);
  required(num_acked, "num_acked") = 0;
}

void Comm_get_failed(MPI_Comm comm, MPI_Group* failed) {
  Comm_failure_ack(comm);
  required(failed, "failed") = MPI_GROUP_EMPTY;
}

void Comm_is_revoked(MPI_Comm comm, int* flag) {
  Comm_failure_ack(comm);
  required(flag, "flag") = 0;
}

void Comm_agree(MPI_Comm comm, int* flag) { Allreduce(MPI_IN_PLACE, flag, 1, MPI_INT, MPI_BAND, comm); }

void Comm_iagree(MPI_Comm comm, int* flag, MPI_Request* request) {
  Iallreduce(MPI_IN_PLACE, flag, 1, MPI_INT, MPI_BAND, comm, request);
}

void Comm_revoke(MPI_Comm) {
  error(MPI_ERR_UNSUPPORTED_OPERATION,
        "Belay cannot revoke a communicator; it recovers lost ranks by itself (see --recovery)");
}

void Errhandler_define_throwing(Callback function) {
  const auto handle = abi::handle_of<MPI_Errhandler>(abi::kThrowingHandler);
  if (!ErrorHandler::find(handle)) (new ErrorHandler(Kind::errhandler, function))->predefine(handle);
}

// The operation is new and unused, and the number freed last is the next to be given out.
void Op_set_function(MPI_Op op, Callback function) {
  int commutative = 0;
  Op_commutative(op, &commutative);
  MPI_Op remade = op;
  Op_free(&remade);
  Op_create(function, commutative, &remade);
  BELAY_ASSERT(remade == op);
}

}  // namespace belay::mpi::api
