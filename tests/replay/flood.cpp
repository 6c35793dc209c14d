// Rank 1 sends rank 0 long messages until the file "go" exists, so it is mostly in the middle of a copy. Rank 0 answers
// each, and counts its answers in the length of a file.
#include <mpi.h>
#include <unistd.h>

#include <cstdio>
#include <vector>

namespace {

constexpr int kCount = 1 << 20;

void send_all() {
  std::vector<int> data(kCount);
  for (int number = 0, stop = 0; !stop; ++number) {
    data.front() = data.back() = number;
    MPI_Send(data.data(), kCount, MPI_INT, 0, 0, MPI_COMM_WORLD);
    MPI_Recv(&stop, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  }
}

void receive_all() {
  std::vector<int> data(kCount);
  std::FILE* progress = std::fopen("answered-0", "w");
  int wrong = 0;
  for (int number = 0, stop = 0; !stop; ++number) {
    MPI_Recv(data.data(), kCount, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    wrong += data.front() != number || data.back() != number;
    stop = access("go", F_OK) == 0;
    MPI_Send(&stop, 1, MPI_INT, 1, 0, MPI_COMM_WORLD);
    std::fputc('.', progress);
    std::fflush(progress);
  }
  std::fclose(progress);
  std::printf("%d wrong messages\n", wrong);
}

}  // namespace

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  rank == 0 ? receive_all() : send_all();
  MPI_Finalize();
}
