/* A PMPI profiler. */
#include <mpi.h>
#include <stdio.h>

int MPI_Barrier(MPI_Comm comm) {
  int rank;
  PMPI_Comm_rank(comm, &rank);
  if (rank == 0) puts("profiled a barrier");
  return PMPI_Barrier(comm);
}
