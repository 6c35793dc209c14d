// The MPI program of `belay doctor`. For each line of input it takes a step: every rank passes a large message round a
// ring and checks it. Rank 0 then prints the number of steps, which all ranks must agree on, and a number drawn at the
// start. Both live in memory alone, so they show from where a restarted job goes on.
#include <mpi.h>
#include <stdio.h>
#include <sys/random.h>

enum { kWords = 1 << 16 };

static unsigned outgoing[kWords];
static unsigned incoming[kWords];

static unsigned word(unsigned drawn, int step, int rank, unsigned index) {
  return drawn + step * 31U + rank * 977U + index;
}

static int ring_is_sound(unsigned drawn, int step, int rank, int size) {
  const int left = (rank + size - 1) % size;
  for (unsigned i = 0; i < kWords; ++i) outgoing[i] = word(drawn, step, rank, i);
  MPI_Sendrecv(outgoing, kWords, MPI_UNSIGNED, (rank + 1) % size, 0, incoming, kWords, MPI_UNSIGNED, left, 0,
               MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  for (unsigned i = 0; i < kWords; ++i) {
    if (incoming[i] != word(drawn, step, left, i)) return 0;
  }
  return 1;
}

int main(int argc, char** argv) {
  int rank, size;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  unsigned drawn = 0;
  if (rank == 0 && getrandom(&drawn, sizeof drawn, 0) != sizeof drawn) MPI_Abort(MPI_COMM_WORLD, 1);
  MPI_Bcast(&drawn, 1, MPI_UNSIGNED, 0, MPI_COMM_WORLD);

  for (int step = 1;; ++step) {
    int more = rank == 0 && getchar() != EOF;
    MPI_Bcast(&more, 1, MPI_INT, 0, MPI_COMM_WORLD);
    if (!more) break;
    if (!ring_is_sound(drawn, step, rank, size)) {
      fprintf(stderr, "rank %d received a damaged message\n", rank);
      MPI_Abort(MPI_COMM_WORLD, 1);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0) printf("belay-selftest step %d of run %08x\n", step, drawn);
    fflush(stdout);
  }
  MPI_Finalize();
  return 0;
}
