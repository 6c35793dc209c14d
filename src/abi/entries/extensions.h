// What binaries built for MPICH and Open MPI need of the core beyond the standard.
#pragma once

#include <mpi.h>

#include "mpi/core/callback.h"

namespace belay::mpi::api {

// Failure mitigation. Belay recovers a lost rank by itself, so a program that asks never finds one.
void Comm_ack_failed(MPI_Comm comm, int num_to_ack, int* num_acked);
void Comm_agree(MPI_Comm comm, int* flag);
void Comm_failure_ack(MPI_Comm comm);
void Comm_get_failed(MPI_Comm comm, MPI_Group* failed);
void Comm_iagree(MPI_Comm comm, int* flag, MPI_Request* request);
void Comm_is_revoked(MPI_Comm comm, int* flag);
void Comm_revoke(MPI_Comm comm);

// Makes MPI::ERRORS_THROW_EXCEPTIONS a predefined handler, unless it is one already.
void Errhandler_define_throwing(Callback function);
void Op_set_function(MPI_Op op, Callback function);

}  // namespace belay::mpi::api
