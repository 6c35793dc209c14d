// Keeps windows busy until a file named "go" exists, then checks what they hold.
//
//   epochs hold|churn create|allocate|shared
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { kLength = 20000, kCounter = kLength, kCopied, kSlots = kCopied + kLength };

static int rank, size;
static long* slots;
static long values[kLength];
static MPI_Win window;

static void expect(long found, long wanted, const char* what) {
  if (found == wanted) return;
  fprintf(stderr, "rank %d: %s is %ld, not %ld\n", rank, what, found, wanted);
  MPI_Abort(MPI_COMM_WORLD, 1);
}

static void fill(long value) {
  for (int i = 0; i < kLength; ++i) values[i] = value;
}

static void expect_all(const long* found, long wanted, const char* what) {
  for (int i = 0; i < kLength; ++i) expect(found[i], wanted, what);
}

static void say(const char* line) {
  puts(line);
  fflush(stdout);
}

// Rank 1 sits in an exclusive epoch on rank 0 with operations unflushed, and all later ranks queue for the lock.
static void hold(void) {
  const long one = 1;
  if (rank == 1) {
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
    MPI_Win_flush(0, window);
  }
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == 1) {
    fill(7);
    MPI_Accumulate(values, kLength, MPI_LONG, 0, 0, kLength, MPI_LONG, MPI_SUM, window);
    MPI_Accumulate(&one, 1, MPI_LONG, 0, kCounter, 1, MPI_LONG, MPI_SUM, window);
    say("ready");
    while (access("go", F_OK) != 0) usleep(1000);
    MPI_Accumulate(values, kLength, MPI_LONG, 0, 0, kLength, MPI_LONG, MPI_SUM, window);
    MPI_Win_unlock(0, window);
  } else if (rank > 1) {
    MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window);
    MPI_Get(values, kLength, MPI_LONG, 0, 0, kLength, MPI_LONG, window);
    MPI_Win_unlock(0, window);
    expect_all(values, 14, "what the lock's next holder reads");
  }
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == 0) expect(slots[kCounter], 1, "the counter");
}

static MPI_Group group_of_one(int member) {
  MPI_Group world, group;
  MPI_Comm_group(MPI_COMM_WORLD, &world);
  MPI_Group_incl(world, 1, &member, &group);
  return group;
}

// Long puts and gets, which the origin may copy by itself, in each kind of epoch.
static void copy_round(long round, MPI_Group origin, MPI_Group target) {
  const int right = (rank + 1) % size;
  fill(2 * round + 1);
  MPI_Win_fence(0, window);
  MPI_Put(values, kLength, MPI_LONG, right, kCopied, kLength, MPI_LONG, window);
  MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
  expect_all(slots + kCopied, 2 * round + 1, "what was put");

  for (int i = 0; i < kLength; ++i) slots[kCopied + i] = -round;
  MPI_Win_post(origin, 0, window);
  MPI_Win_start(target, 0, window);
  MPI_Get(values, kLength, MPI_LONG, right, kCopied, kLength, MPI_LONG, window);
  MPI_Win_complete(window);
  MPI_Win_wait(window);
  expect_all(values, -round, "what was got");
  MPI_Barrier(MPI_COMM_WORLD);

  fill(2 * round + 2);
  MPI_Win_lock(MPI_LOCK_EXCLUSIVE, right, 0, window);
  MPI_Put(values, kLength, MPI_LONG, right, kCopied, kLength, MPI_LONG, window);
  MPI_Win_flush(right, window);
  fill(0);
  MPI_Get(values, kLength, MPI_LONG, right, kCopied, kLength, MPI_LONG, window);
  MPI_Win_unlock(right, window);
  expect_all(values, 2 * round + 2, "what was put and read back");
}

// Every round adds 3 to each element, once in each kind of epoch, so an operation lost or repeated shows at once.
static void churn(void) {
  const int right = (rank + 1) % size;
  const MPI_Group origin = group_of_one((rank + size - 1) % size), target = group_of_one(right);
  if (rank == 0) say("ready");
  for (long round = 0, stop = 0; !stop; ++round) {
    long before = -1;
    fill(1);
    MPI_Win_fence(0, window);
    MPI_Accumulate(values, kLength, MPI_LONG, right, 0, kLength, MPI_LONG, MPI_SUM, window);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, window);

    MPI_Win_post(origin, 0, window);
    MPI_Win_start(target, 0, window);
    for (int first = 0; first < kLength; first += 100)
      MPI_Accumulate(values, 100, MPI_LONG, right, first, 100, MPI_LONG, MPI_SUM, window);
    MPI_Win_complete(window);
    MPI_Win_wait(window);
    expect_all(slots, 3 * round + 2, "an element");
    MPI_Barrier(MPI_COMM_WORLD);

    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, right, 0, window);
    MPI_Accumulate(values, kLength, MPI_LONG, right, 0, kLength, MPI_LONG, MPI_SUM, window);
    MPI_Fetch_and_op(values, &before, MPI_LONG, right, kCounter, MPI_SUM, window);
    MPI_Win_flush(right, window);
    MPI_Get(values, kLength, MPI_LONG, right, 0, kLength, MPI_LONG, window);
    MPI_Win_unlock(right, window);
    expect(before, round, "the counter");
    expect_all(values, 3 * round + 3, "an element read back");
    MPI_Barrier(MPI_COMM_WORLD);
    copy_round(round, origin, target);

    stop = access("go", F_OK) == 0;
    MPI_Allreduce(MPI_IN_PLACE, &stop, 1, MPI_LONG, MPI_MAX, MPI_COMM_WORLD);
  }
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  const MPI_Aint bytes = kSlots * sizeof(long);
  long* neighbour = NULL;
  if (strcmp(argv[2], "create") == 0) {
    slots = malloc(bytes);
    MPI_Win_create(slots, bytes, sizeof(long), MPI_INFO_NULL, MPI_COMM_WORLD, &window);
  } else if (strcmp(argv[2], "allocate") == 0) {
    MPI_Win_allocate(bytes, sizeof(long), MPI_INFO_NULL, MPI_COMM_WORLD, &slots, &window);
  } else {
    MPI_Aint length;
    int unit;
    MPI_Win_allocate_shared(bytes, sizeof(long), MPI_INFO_NULL, MPI_COMM_WORLD, &slots, &window);
    MPI_Win_shared_query(window, (rank + 1) % size, &length, &unit, &neighbour);
  }
  memset(slots, 0, bytes);
  MPI_Barrier(MPI_COMM_WORLD);

  if (strcmp(argv[1], "hold") == 0)
    hold();
  else
    churn();

  MPI_Win_fence(0, window);
  if (neighbour) neighbour[0] = -1;
  MPI_Win_fence(0, window);
  if (neighbour) expect(slots[0], -1, "a store through a pointer from before the restart");
  MPI_Win_free(&window);
  if (rank == 0) say("right");
  MPI_Finalize();
  return 0;
}
