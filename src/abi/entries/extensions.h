// The fault-tolerance extension of MPICH and Open MPI. Belay recovers a lost rank by itself, so a program that asks
// never finds one.
#pragma once

#include <mpi.h>

namespace belay::mpi::api {

void Comm_ack_failed(MPI_Comm comm, int num_to_ack, int* num_acked);
void Comm_agree(MPI_Comm comm, int* flag);
void Comm_failure_ack(MPI_Comm comm);
void Comm_get_failed(MPI_Comm comm, MPI_Group* failed);
void Comm_iagree(MPI_Comm comm, int* flag, MPI_Request* request);
void Comm_is_revoked(MPI_Comm comm, int* flag);
void Comm_revoke(MPI_Comm comm);

}  // namespace belay::mpi::api
