// Rank 0 starts runs of short sends, which a backend may gather, and then makes no MPI call until rank 1 has them.
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

enum { kRun = 7, kRounds = 10 };

static int values[kRun];
static MPI_Request requests[kRun];

static void start_run(int round) {
  for (int i = 0; i < kRun; ++i) {
    values[i] = round + i;
    MPI_Isend(&values[i], 1, MPI_INT, 1, 0, MPI_COMM_WORLD, &requests[i]);
  }
}

static void receive_run(int round) {
  for (int i = 0; i < kRun; ++i) {
    MPI_Recv(values, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (values[0] != round + i) MPI_Abort(MPI_COMM_WORLD, 1);
  }
}

// Sends that are complete have left, since a stopped process has no thread that could send them later.
static void stop_after_completing(int rank, int round, pid_t sender) {
  if (rank == 0) {
    start_run(round);
    if (round % 2) MPI_Send(NULL, 0, MPI_INT, 1, 1, MPI_COMM_WORLD);
    MPI_Waitall(kRun, requests, MPI_STATUSES_IGNORE);
    raise(SIGSTOP);
  } else {
    receive_run(round);
    if (round % 2) MPI_Recv(NULL, 0, MPI_INT, 0, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  }
  MPI_Ibarrier(MPI_COMM_WORLD, requests);
  for (int met = 0; !met; MPI_Test(requests, &met, MPI_STATUS_IGNORE)) {
    if (rank == 1) kill(sender, SIGCONT);
  }
}

static void compute_before_waiting(int rank) {
  if (rank == 0) {
    start_run(0);
    while (access("received", F_OK) != 0) usleep(1000);
    MPI_Waitall(kRun, requests, MPI_STATUSES_IGNORE);
  } else {
    receive_run(0);
    fclose(fopen("received", "w"));
  }
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int rank = 0;
  pid_t sender = getpid();
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Bcast(&sender, 1, MPI_INT, 0, MPI_COMM_WORLD);
  MPI_Barrier(MPI_COMM_WORLD);
  if (argc > 1) {
    for (int round = 0; round < kRounds; ++round) stop_after_completing(rank, round, sender);
  } else {
    compute_before_waiting(rank);
  }
  if (rank == 1) puts("received");
  MPI_Finalize();
  return 0;
}
