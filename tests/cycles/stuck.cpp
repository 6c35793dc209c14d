// Rank 0 computes until the file "go" exists, and calls no MPI meanwhile. The others wait for it in a collective.
#include <mpi.h>
#include <unistd.h>

#include <cstdio>

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  while (rank == 0 && access("go", F_OK) != 0) {
    for (int turn = 0; turn < 100000; ++turn) asm volatile("");
  }
  int sum = 0;
  MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  if (rank == 0) std::printf("sum %d\n", sum);
  MPI_Finalize();
}
