// chronicle STEPS [children]: a ring solver whose ranks append to one file, overwrite another, and may have a child
// process append to a third. It makes step N only once the file "../allowed" is at least N bytes long.
#include <mpi.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

namespace {

constexpr int kCells = 40'000;

void put(const std::string& path, const char* mode, int step, double value) {
  std::FILE* file = std::fopen(path.c_str(), mode);
  std::fprintf(file, "%d %a\n", step, value);
  std::fclose(file);
}

}  // namespace

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int rank = 0;
  int size = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  const std::string suffix = "-" + std::to_string(rank);
  const std::string copy = "cat latest" + suffix + " >> copied" + suffix;
  std::vector<double> field(kCells, rank + 1.0);
  std::vector<double> halo(kCells);

  for (int step = 1, steps = std::atoi(argv[1]); step <= steps; ++step) {
    // These are under way at every checkpoint.
    const int count = step % 2 == 0 ? kCells : 100;
    MPI_Request send;
    MPI_Isend(field.data(), count, MPI_DOUBLE, (rank + 1) % size, 0, MPI_COMM_WORLD, &send);
    for (struct stat allowed{}; stat("../allowed", &allowed) != 0 || allowed.st_size < step;) usleep(1000);
    MPI_Recv(halo.data(), count, MPI_DOUBLE, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Wait(&send, MPI_STATUS_IGNORE);

    double own = 0;
    for (int cell = 0; cell < count; ++cell)
      own += field[cell] = 0.6 * field[cell] + 0.3 * halo[cell] + 1.0 / (cell + 1);
    put("appended" + suffix, "a", step, own);
    put("latest" + suffix, "w", step, own);
    if (argc > 2 && std::system(copy.c_str()) != 0) MPI_Abort(MPI_COMM_WORLD, 1);
    double total = 0;
    MPI_Allreduce(&own, &total, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    if (rank == 0) std::printf("step %d %a\n", step, total);
    std::fflush(stdout);
  }
  MPI_Finalize();
}
