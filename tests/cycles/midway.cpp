// Leaves many features half done, says "midway", waits for the file "go", and then finishes them all.
#include <mpi.h>
#include <unistd.h>

#include <cstdio>
#include <thread>
#include <vector>

namespace {

constexpr int kLarge = 200000;
constexpr int kThreads = 4;

void expect(bool holds, const char* what) {
  if (holds) return;
  std::fprintf(stderr, "wrong: %s\n", what);
  MPI_Abort(MPI_COMM_WORLD, 1);
}

}  // namespace

int main(int argc, char** argv) {
  int provided = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  const int other = 1 - rank;

  std::vector<char> attached(kLarge * sizeof(int) + MPI_BSEND_OVERHEAD);
  MPI_Buffer_attach(attached.data(), static_cast<int>(attached.size()));
  std::vector<int> large(kLarge, rank + 10);
  MPI_Bsend(large.data(), kLarge, MPI_INT, other, 10, MPI_COMM_WORLD);
  large.assign(kLarge, -1);
  MPI_Message claimed;
  MPI_Mprobe(other, 10, MPI_COMM_WORLD, &claimed, MPI_STATUS_IGNORE);

  int never = -1;
  MPI_Request cancelled;
  MPI_Irecv(&never, 1, MPI_INT, other, 11, MPI_COMM_WORLD, &cancelled);
  MPI_Cancel(&cancelled);

  int term = rank + 1;
  int sum = 0;
  MPI_Request persistent;
  MPI_Allreduce_init(&term, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD, MPI_INFO_NULL, &persistent);

  int from_threads[kThreads] = {};
  std::vector<std::thread> threads(kThreads);
  for (int tag = 0; tag < kThreads; ++tag) {
    threads[tag] = std::thread(
        [&, tag] { MPI_Recv(&from_threads[tag], 1, MPI_INT, other, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE); });
  }
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == 0) {
    MPI_Start(&persistent);
    std::puts("midway");  // with no fflush, as under any launcher
  }
  while (access("go", F_OK) != 0) usleep(2000);

  if (rank != 0) MPI_Start(&persistent);
  MPI_Wait(&persistent, MPI_STATUS_IGNORE);
  expect(sum == 3, "the persistent collective");
  term *= 10;
  MPI_Start(&persistent);
  MPI_Wait(&persistent, MPI_STATUS_IGNORE);
  expect(sum == 30, "the persistent collective, started again");

  MPI_Mrecv(large.data(), kLarge, MPI_INT, &claimed, MPI_STATUS_IGNORE);
  expect(large == std::vector<int>(kLarge, other + 10), "the buffered send");

  MPI_Status status;
  int flag = 0;
  int echo = -1;
  MPI_Sendrecv(&rank, 1, MPI_INT, other, 11, &echo, 1, MPI_INT, other, 11, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  MPI_Wait(&cancelled, &status);
  MPI_Test_cancelled(&status, &flag);
  expect(flag && never == -1 && echo == other, "the cancelled receive");

  for (int tag = 0; tag < kThreads; ++tag) MPI_Ssend(&tag, 1, MPI_INT, other, tag, MPI_COMM_WORLD);
  for (int tag = 0; tag < kThreads; ++tag) {
    threads[tag].join();
    expect(from_threads[tag] == tag, "a thread's receive");
  }
  MPI_Finalize();
  if (rank == 0) std::puts("all finished");
}
