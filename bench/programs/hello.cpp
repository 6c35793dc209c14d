// The shortest job in which every rank hears from the others. With an argument, it also prints the most memory that a
// rank uses: its own pages, and its share of those that it has in common with other processes.

#include <mpi.h>

#include <cstdio>

namespace {

long proportional_bytes() {
  std::FILE* summary = std::fopen("/proc/self/smaps_rollup", "r");
  long kib = 0;
  char line[256];
  while (std::fgets(line, sizeof line, summary) && std::sscanf(line, "Pss: %ld", &kib) != 1) continue;
  std::fclose(summary);
  return kib * 1024;
}

}  // namespace

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Barrier(MPI_COMM_WORLD);
  if (argc > 1) {
    long bytes = proportional_bytes();
    MPI_Allreduce(MPI_IN_PLACE, &bytes, 1, MPI_LONG, MPI_MAX, MPI_COMM_WORLD);
    if (rank == 0) std::printf("memory %ld\n", bytes);
  }
  if (rank == 0) std::puts("done");
  std::fflush(stdout);
  MPI_Finalize();
}
