// The ways in which a program starts and ends MPI. The argument names one.
#include <mpi.h>
#include <stdio.h>
#include <string.h>

static int rank_in(MPI_Comm comm) {
  int rank;
  MPI_Comm_rank(comm, &rank);
  return rank;
}

static int count_ranks(MPI_Comm comm) {
  int count = 1;
  MPI_Allreduce(MPI_IN_PLACE, &count, 1, MPI_INT, MPI_SUM, comm);
  return count;
}

static int at_finalize(MPI_Comm comm, int keyval, void* name, void* state) {
  (void)comm, (void)keyval, (void)state;
  int finalized;
  MPI_Finalized(&finalized);
  const int ranks = count_ranks(MPI_COMM_WORLD);
  if (rank_in(MPI_COMM_WORLD) == 0) printf("%s: %d ranks, finalized %d\n", (char*)name, ranks, finalized);
  return MPI_SUCCESS;
}

static void hook(char* name) {
  int keyval;
  MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, at_finalize, &keyval, NULL);
  MPI_Comm_set_attr(MPI_COMM_SELF, keyval, name);
}

// Returns this process's rank in the set.
static int use_session(const char* set) {
  MPI_Session session;
  MPI_Group group;
  MPI_Comm comm;
  MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
  MPI_Group_from_session_pset(session, set, &group);
  MPI_Comm_create_from_group(group, "lifetime", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
  const int rank = rank_in(comm), ranks = count_ranks(comm);
  if (rank == 0 && ranks > 1) printf("session of %d\n", ranks);
  MPI_Comm_free(&comm);
  MPI_Session_finalize(&session);
  return rank;
}

int main(int argc, char** argv) {
  const char* way = argv[1];
  if (strcmp(way, "early") == 0) rank_in(MPI_COMM_WORLD);
  if (strcmp(way, "sessions") == 0) {
    if (use_session("mpi://WORLD") == 1) use_session("mpi://SELF");
    use_session("mpi://WORLD");
    return 0;
  }

  MPI_Init(&argc, &argv);
  const int last = rank_in(MPI_COMM_WORLD) == 1;
  if (strcmp(way, "hooks") == 0) hook("first"), hook("second");
  if (strcmp(way, "fatal") == 0 && last) MPI_Send(NULL, 0, MPI_INT, 77, 0, MPI_COMM_WORLD);
  if (strcmp(way, "abort") == 0 && last) MPI_Abort(MPI_COMM_WORLD, 42);
  if (strcmp(way, "twice") == 0 && last) MPI_Init(&argc, &argv);
  if (strcmp(way, "world-handler") == 0) {
    int dims = 3;
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    if (MPI_Dims_create(7, 1, &dims) == MPI_ERR_DIMS && last) puts("returned");
  }
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Finalize();
  if (strcmp(way, "late") == 0 && last) rank_in(MPI_COMM_WORLD);
  if (strcmp(way, "late-session") == 0) use_session("mpi://WORLD");
  return 0;
}
