// Goes wrong in the way that its argument names. Where a rank computes, it does so until the file "go" exists.
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>
#if __has_include(<belay.h>)
#include <belay.h>
#endif

static int rank, size, value;
static const char* trouble;

static int is(const char* name) { return strcmp(trouble, name) == 0; }

static void compute(void) {
  while (access("go", F_OK) != 0) usleep(10000);
}

static void receive(int source, int tag, MPI_Comm comm) {
  MPI_Recv(&value, 1, MPI_INT, source, tag, comm, MPI_STATUS_IGNORE);  // the receive
}

static void send(int destination, int tag) { MPI_Send(&rank, 1, MPI_INT, destination, tag, MPI_COMM_WORLD); }

static void* send_late(void* unused) {
  compute();
  send(1 - rank, 0);
  return unused;
}

// Ranks 0 and 1 each have a receive from the other and one from rank 2, which computes.
static void wait_for_requests(void) {
  MPI_Request requests[2];
  if (rank == 2) {
    compute();
    send(0, 0);
    return send(1, 0);
  }
  MPI_Irecv(&value, 1, MPI_INT, 2, 0, MPI_COMM_WORLD, &requests[0]);
  MPI_Irecv(&size, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, &requests[1]);
  if (is("wait-one")) MPI_Wait(&requests[1], MPI_STATUS_IGNORE);
  if (is("wait-all")) MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
  int first = 0;
  MPI_Waitany(2, requests, &first, MPI_STATUS_IGNORE);
  send(1 - rank, 0);
  MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
}

static void deadlock(MPI_Comm solver) {
  if (strncmp(trouble, "wait-", 5) == 0) wait_for_requests();
  if (is("ring")) receive((rank + 1) % size, 7, MPI_COMM_WORLD);
  if (is("ssend")) MPI_Ssend(&value, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD);
  if (is("probe")) MPI_Probe(1 - rank, 3, solver, MPI_STATUS_IGNORE);
  if (is("pair")) rank < 2 ? receive(1 - rank, 0, solver) : compute();
  if (is("nobody")) receive(MPI_ANY_SOURCE, MPI_ANY_TAG, solver);
  if (is("barrier") && rank == 2) receive(0, 0, solver);
  if (is("barrier")) MPI_Barrier(solver);
  if (is("mismatch") && rank == 0) MPI_Bcast(&value, 1, MPI_INT, 1, solver);
  if (is("mismatch")) MPI_Reduce(&rank, &value, 1, MPI_INT, MPI_SUM, 1, solver);
  if (is("tag")) rank == 0 ? send(1, 5) : receive(0, 6, MPI_COMM_WORLD);
  if (is("comm")) rank == 0 ? send(1, 5) : receive(0, 5, solver);
}

static void be_slow(MPI_Comm solver) {
  if (is("wildcard")) {
    rank == 2 ? compute() : receive(rank == 0 ? MPI_ANY_SOURCE : 0, 0, MPI_COMM_WORLD);
    if (rank != 1) send(rank == 0 ? 1 : 0, 0);
  }
  if (is("slow")) {
    if (rank == 2) compute();
    MPI_Barrier(solver);
  }
  if (is("late")) {
    MPI_Barrier(solver);  // so that the connection exists
    rank == 0 ? compute() : receive(0, 0, MPI_COMM_WORLD);
    send(1 - rank, 0);
    if (rank == 0) receive(1, 0, MPI_COMM_WORLD);
  }
  if (is("thread")) {
    pthread_t sender;
    pthread_create(&sender, NULL, send_late, NULL);
    receive(1 - rank, 0, MPI_COMM_WORLD);
    pthread_join(sender, NULL);
  }
}

static void fill_queues(MPI_Comm solver) {
  MPI_Datatype triple;
  MPI_Type_contiguous(3, MPI_INT, &triple);
  MPI_Win window;
  MPI_Win_create(&value, sizeof value, 1, MPI_INFO_NULL, solver, &window);
  MPI_Errhandler handler;
  MPI_Comm_get_errhandler(solver, &handler);
  MPI_Request requests[2];
  int room[5];
  MPI_Irecv(room, 5, MPI_INT, MPI_ANY_SOURCE, 11, solver, &requests[0]);
  MPI_Issend(&value, 1, MPI_INT, 1 - rank, 12, solver, &requests[1]);
  MPI_Comm grid;
  MPI_Cart_create(solver, 2, (int[]){2, 1}, (int[]){0, 1}, 0, &grid);
  MPI_Comm_set_name(grid, "grid");
  int keyval;
  MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, MPI_COMM_NULL_DELETE_FN, &keyval, NULL);
  MPI_Comm_set_attr(grid, keyval, (void*)(MPI_Aint)keyval);
  MPI_Status status;
  MPI_Probe(1 - rank, 12, solver, &status);
  MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
}

// Rank 1's receive has its message, but rank 0 computes and does not pack the rest.
static void stall_in_a_message(MPI_Comm solver) {
  enum { kLength = 1 << 20 };
  static int values[2 * kLength];
  MPI_Datatype alternate;
  MPI_Type_vector(kLength, 1, 2, MPI_INT, &alternate);
  MPI_Type_commit(&alternate);
  MPI_Request request;
  if (rank == 0) {
    MPI_Isend(values, 1, alternate, 1, 13, solver, &request);
    compute();
  } else {
    MPI_Irecv(values, 2 * kLength, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, solver, &request);
  }
  MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void fail(MPI_Comm solver) {
  int* volatile nowhere = NULL;
  if (is("crash")) *nowhere = 0;                                  // the crash
  if (is("error")) MPI_Send(&rank, 1, MPI_INT, size, 0, solver);  // the error
  if (is("abort")) MPI_Abort(solver, 9);                          // the abort
#ifdef BELAY_H
  if (is("request")) MPIX_Debug_hold("the energy is negative", 1);  // the request
#endif
}

int main(int argc, char** argv) {
  trouble = argv[1];
  puts("in main");
  fflush(stdout);
  MPI_Init_thread(&argc, &argv, is("thread") ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, &value);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  MPI_Comm solver;
  MPI_Comm_dup(MPI_COMM_WORLD, &solver);
  MPI_Comm_set_name(solver, "solver");
  deadlock(solver);
  be_slow(solver);
  if (is("queues")) fill_queues(solver);
  if (is("stall")) stall_in_a_message(solver);
  if (rank == 1) fail(solver);
  if (!is("tag")) MPI_Barrier(solver);
  puts("done");
  return MPI_Finalize();
}
