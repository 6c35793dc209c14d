// Heat spreading through a square plate whose top edge is kept hot, by Jacobi iteration. An ordinary MPI program: it
// knows nothing of checkpoints.
//
//   heat [SIDE [STEPS]]
//
// Each rank owns a band of rows. The last line is a checksum of every bit of the result, so two runs that print the
// same line computed the same plate.

#include <mpi.h>

#include <algorithm>
#include <cinttypes>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

namespace {

constexpr double kHot = 100.0;
constexpr int kReports = 10;

// A rank's rows, with a frame of one cell: the plate's edge, or a copy of a neighbour's nearest row.
class Band {
 public:
  Band(int side, int rank, int ranks)
      : side_(side),
        first_row_(static_cast<int>(std::int64_t{side} * rank / ranks)),
        rows_(static_cast<int>(std::int64_t{side} * (rank + 1) / ranks) - first_row_),
        above_(rank > 0 ? rank - 1 : MPI_PROC_NULL),
        below_(rank + 1 < ranks ? rank + 1 : MPI_PROC_NULL),
        cells_(cell(rows_ + 2, 0)) {
    if (rank == 0) std::fill_n(cells_.begin(), side + 2, kHot);
    next_ = cells_;
  }

  void exchange_halos() {
    shift(1, above_, rows_ + 1, below_);
    shift(rows_, below_, 0, above_);
  }

  // Returns the greatest change of a cell.
  double relax() {
    double change = 0;
    for (int row = 1; row <= rows_; ++row) {
      for (int column = 1; column <= side_; ++column) {
        const std::size_t at = cell(row, column);
        next_[at] =
            (cells_[at - 1] + cells_[at + 1] + cells_[cell(row - 1, column)] + cells_[cell(row + 1, column)]) / 4;
        change = std::max(change, std::abs(next_[at] - cells_[at]));
      }
    }
    cells_.swap(next_);
    return change;
  }

  // The bands' checksums add up to the plate's, however it is divided.
  std::uint64_t checksum() const {
    std::uint64_t sum = 0;
    for (int row = 1; row <= rows_; ++row) {
      for (int column = 1; column <= side_; ++column) {
        std::uint64_t bits = 0;
        std::memcpy(&bits, &cells_[cell(row, column)], sizeof bits);
        sum += bits * (2 * cell(first_row_ + row, column) + 1);
      }
    }
    return sum;
  }

 private:
  std::size_t cell(int row, int column) const { return static_cast<std::size_t>(row) * (side_ + 2) + column; }

  void shift(int sent_row, int to, int received_row, int from) {
    MPI_Sendrecv(&cells_[cell(sent_row, 1)], side_, MPI_DOUBLE, to, 0, &cells_[cell(received_row, 1)], side_,
                 MPI_DOUBLE, from, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  }

  int side_, first_row_, rows_;
  int above_, below_;
  std::vector<double> cells_, next_;
};

void solve(int side, int steps, int rank, int ranks) {
  Band band(side, rank, ranks);
  for (int step = 1; step <= steps; ++step) {
    band.exchange_halos();
    double change = band.relax();
    MPI_Allreduce(MPI_IN_PLACE, &change, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    if (rank == 0 && step % std::max(steps / kReports, 1) == 0) {
      std::printf("step %d of %d: greatest change %.6f\n", step, steps, change);
      std::fflush(stdout);
    }
  }
  const std::uint64_t own = band.checksum();
  std::uint64_t checksum = 0;
  MPI_Reduce(&own, &checksum, 1, MPI_UINT64_T, MPI_SUM, 0, MPI_COMM_WORLD);
  if (rank == 0) std::printf("checksum %016" PRIx64 "\n", checksum);
}

}  // namespace

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int rank = 0;
  int ranks = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  const int side = argc > 1 ? std::atoi(argv[1]) : 400;
  const int steps = argc > 2 ? std::atoi(argv[2]) : 20'000;

  const bool usable = side >= ranks && steps > 0;
  if (usable) {
    solve(side, steps, rank, ranks);
  } else if (rank == 0) {
    std::fprintf(stderr, "usage: heat [SIDE [STEPS]], with at least one row for each rank and one step\n");
  }
  MPI_Finalize();
  return usable ? EXIT_SUCCESS : EXIT_FAILURE;
}
