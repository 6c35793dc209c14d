// two_halves GATE: does half of a computation, says so, and does the other half once the file GATE exists. It keeps
// messages moving while it waits. Its result depends on the number of ranks and on nothing else.
#include <mpi.h>
#include <stdint.h>
#include <stdio.h>
#include <unistd.h>

enum { kCells = 20000, kStepsPerHalf = 10 };

static uint64_t cells[kCells];
static uint64_t halo[kCells];
static int rank, size;

static void fetch_halo(void) {
  MPI_Sendrecv(cells, kCells, MPI_UINT64_T, (rank + 1) % size, 0, halo, kCells, MPI_UINT64_T, (rank + size - 1) % size,
               0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static uint64_t compute_half(void) {
  uint64_t total = 0;
  for (int step = 0; step < kStepsPerHalf; ++step) {
    fetch_halo();
    uint64_t sum = 0;
    for (int i = 0; i < kCells; ++i) sum += cells[i] = cells[i] * 6364136223846793005U + halo[i] + total + rank + i;
    MPI_Allreduce(&sum, &total, 1, MPI_UINT64_T, MPI_BXOR, MPI_COMM_WORLD);
  }
  return total;
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  compute_half();
  if (rank == 0) puts("halfway");
  fflush(stdout);
  for (int open = 0; !open;) {
    open = rank == 0 && access(argv[1], F_OK) == 0;
    if (!open) usleep(20000);
    fetch_halo();
    MPI_Bcast(&open, 1, MPI_INT, 0, MPI_COMM_WORLD);
  }
  const uint64_t result = compute_half();
  if (rank == 0) printf("%d ranks give %016llx\n", size, (unsigned long long)result);
  MPI_Finalize();
  return 0;
}
