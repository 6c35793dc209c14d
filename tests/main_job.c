// The program of tests/main_job.py. Ranks pass short and long messages round a ring, and fold all that they receive
// into a checksum. Half-way they say "waiting", and repeat one checked exchange until the file "go" exists. So a
// checkpoint finds messages in flight, and the answer does not depend on when it came.
#include <mpi.h>
#include <stdio.h>
#include <unistd.h>

enum { kWords = 1 << 18, kSteps = 8 };

static unsigned outgoing[kWords], incoming[kWords];
static int rank, size;

static unsigned exchange(unsigned state) {
  for (unsigned i = 0; i < kWords; ++i) outgoing[i] = state + i * (rank + 3);
  MPI_Sendrecv(outgoing, kWords, MPI_UNSIGNED, (rank + 1) % size, 0, incoming, kWords, MPI_UNSIGNED,
               (rank + size - 1) % size, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  for (unsigned i = 0; i < kWords; ++i) state = state * 31 + incoming[i];
  MPI_Allreduce(MPI_IN_PLACE, &state, 1, MPI_UNSIGNED, MPI_SUM, MPI_COMM_WORLD);
  return state;
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  unsigned state = 1;
  for (int step = 0; step < kSteps; ++step) state = exchange(state);

  const unsigned next = exchange(state);
  if (rank == 0) puts("waiting");
  fflush(stdout);
  for (int go = 0; !go; usleep(2000)) {
    if (exchange(state) != next) MPI_Abort(MPI_COMM_WORLD, 3);
    go = access("go", F_OK) == 0;
    MPI_Bcast(&go, 1, MPI_INT, 0, MPI_COMM_WORLD);
  }

  for (int step = 0; step < kSteps; ++step) state = exchange(state);
  if (rank == 0) printf("checksum %08x\n", state);
  return MPI_Finalize();
}
