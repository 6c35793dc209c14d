// master [pid]: rank 0 serves whichever worker asks first, and tells it how many probes have failed so far and what
// time it is. Each side sums what passed between them; in the end the sums must agree. It ends when the file "go"
// exists. With "pid", rank 0 also sends its kernel's process id, which no replay can repeat.
#include <mpi.h>
#include <sys/time.h>
#include <unistd.h>

#include <cstdint>
#include <cstdio>
#include <vector>

namespace {

enum Tag { kAsk, kAnswer, kStop };

void mix(std::uint64_t& sum, std::uint64_t value) { sum = sum * 1099511628211 + value; }

std::uint64_t kernel_pid() {
  int pid = 0;
  std::FILE* stat = std::fopen("/proc/self/stat", "r");
  if (std::fscanf(stat, "%d", &pid) != 1) pid = 0;
  std::fclose(stat);
  return pid;
}

void serve(int size, bool sends_pid) {
  std::vector<std::uint64_t> sums(size);
  std::uint64_t misses = 0;
  int disagreements = 0;
  for (int working = size - 1; working > 0;) {
    int found = 0;
    MPI_Status status;
    for (MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &found, &status); !found; ++misses) {
      MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &found, &status);
    }
    std::uint64_t theirs = 0;
    MPI_Recv(&theirs, 1, MPI_UINT64_T, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &status);
    disagreements += theirs != sums[status.MPI_SOURCE];
    if (status.MPI_TAG == kStop) {
      --working;
      continue;
    }
    timeval now{};
    gettimeofday(&now, nullptr);
    const std::uint64_t answer =
        misses + now.tv_usec + static_cast<std::uint64_t>(MPI_Wtime() * 1e6) + (sends_pid ? kernel_pid() : 0);
    mix(sums[status.MPI_SOURCE], answer);
    MPI_Send(&answer, 1, MPI_UINT64_T, status.MPI_SOURCE, kAnswer, MPI_COMM_WORLD);
  }
  std::printf("%d disagreements\n", disagreements);
}

void work(int rank) {
  std::uint64_t sum = 0;
  char path[32];
  std::snprintf(path, sizeof path, "answered-%d", rank);
  std::FILE* progress = std::fopen(path, "w");
  while (access("go", F_OK) != 0) {
    std::uint64_t answer = 0;
    MPI_Send(&sum, 1, MPI_UINT64_T, 0, kAsk, MPI_COMM_WORLD);
    MPI_Recv(&answer, 1, MPI_UINT64_T, 0, kAnswer, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    mix(sum, answer);
    std::fputc('.', progress);
    std::fflush(progress);
    usleep(1000);
  }
  std::fclose(progress);
  MPI_Send(&sum, 1, MPI_UINT64_T, 0, kStop, MPI_COMM_WORLD);
}

}  // namespace

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int rank = 0;
  int size = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  rank == 0 ? serve(size, argc > 1) : work(rank);
  MPI_Finalize();
}
