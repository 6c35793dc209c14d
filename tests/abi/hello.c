/* Says which library it reached. Also a plug-in, when it is built as a shared library. */
#include <mpi.h>
#include <stdio.h>

#ifdef EXTRA_CALL
int EXTRA_CALL(void);
#endif

int hello(int rare) {
  char version[MPI_MAX_LIBRARY_VERSION_STRING];
  int length, rank, size;
  MPI_Init(NULL, NULL);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  MPI_Get_library_version(version, &length);
  if (rank == 0) printf("%d ranks of %.5s\n", size, version);
#ifdef EXTRA_CALL
  if (rare) EXTRA_CALL();
#endif
  MPI_Barrier(MPI_COMM_WORLD);
  return MPI_Finalize() + rare;
}

int main(int argc, char** argv) { return hello(argc > 1 && argv[1]); }
