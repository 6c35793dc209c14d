// ledger STEPS: a ring solver with halo exchanges and collectives, of which each rank keeps a file and rank 0 prints a
// line at every step. A test holds it back: it makes step N only once the file "allowed" is at least N bytes long.
#include <mpi.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

namespace {

constexpr int kCells = 12000;

void await_turn(int step) {
  for (struct stat allowed{}; stat("allowed", &allowed) != 0 || allowed.st_size < step;) usleep(500);
}

}  // namespace

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int rank = 0;
  int size = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  std::vector<double> field(kCells, rank + 1.0);
  std::vector<double> halo(kCells);
  std::FILE* ledger = std::fopen(("ledger-" + std::to_string(rank)).c_str(), "w");

  for (int step = 1, steps = std::atoi(argv[1]); step <= steps; ++step) {
    if (rank == step % size) await_turn(step);
    const int count = step % 5 == 0 ? kCells : 100 * (step % 5);
    double peak = 0;
    MPI_Request reduction;
    const double edge = field[step % kCells];
    MPI_Iallreduce(&edge, &peak, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD, &reduction);
    MPI_Sendrecv(field.data(), count, MPI_DOUBLE, (rank + 1) % size, 0, halo.data(), count, MPI_DOUBLE, MPI_ANY_SOURCE,
                 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Wait(&reduction, MPI_STATUS_IGNORE);
    double own = 0;
    for (int cell = 0; cell < count; ++cell)
      own += field[cell] = 0.6 * field[cell] + 0.3 * halo[cell] + 1 / (peak + cell + rank);
    double total = 0;
    MPI_Allreduce(&own, &total, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    std::fprintf(ledger, "%d %a\n", step, own);
    std::fflush(ledger);
    if (rank == 0) std::printf("step %d %a\n", step, total);
    std::fflush(stdout);
  }
  std::fclose(ledger);
  MPI_Finalize();
}
