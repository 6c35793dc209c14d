// The micro-benchmarks: plain MPI-3, built unchanged for each library.
//
// A case sets itself up for a size, and returns the seconds that one of its operations takes. Every buffer is written
// before it is sent and read after it arrives, one word in each cache line, and a wrong word aborts the job.
#pragma once

#include <mpi.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <vector>

namespace micro {

struct Case {
  const char* name;
  double (*run)(int size);
};
std::vector<Case> message_cases();
std::vector<Case> collective_cases();
std::vector<Case> one_sided_cases();
std::vector<Case> object_cases();
std::vector<Case> floor_cases();

inline int rank = 0;
inline int ranks = 0;
inline double seconds_per_case = 0;

[[noreturn]] void wrong_result();
inline void expect(bool correct) {
  if (!correct) wrong_result();
}

// Equal blocks of memory, zeroed but for their stamps. A stamp is a double, so that it can be summed.
class Payload {
 public:
  explicit Payload(std::size_t block_bytes, std::size_t blocks = 1)
      : block_bytes_(block_bytes), memory_(allocate((block_bytes * blocks / kPage + 1) * kPage), std::free) {}

  char* data(std::size_t block = 0) const { return memory_.get() + block * block_bytes_; }

  void write(double stamp, std::size_t block = 0) const {
    char* const start = data(block);
    const std::size_t end = block_bytes_;
    for (std::size_t at = 0; at + sizeof stamp <= end; at += kLine) std::memcpy(start + at, &stamp, sizeof stamp);
  }
  void check(double stamp, std::size_t block = 0) const {
    const char* const start = data(block);
    for (std::size_t at = 0; at + sizeof stamp <= block_bytes_; at += kLine) {
      double found = 0;
      std::memcpy(&found, start + at, sizeof found);
      expect(found == stamp);
    }
  }

 private:
  static constexpr std::size_t kLine = 64;
  static constexpr std::size_t kPage = 4096;
  static char* allocate(std::size_t bytes) {
    return static_cast<char*>(std::memset(std::aligned_alloc(kPage, bytes), 0, bytes));
  }

  std::size_t block_bytes_;
  std::unique_ptr<char, void (*)(void*)> memory_;
};

// Calls `step` with 1, 2, 3 ... in all ranks, and returns the slowest rank's seconds per call. Batches grow until one
// lasts long enough, which also warms up; the result is the median of three more.
template <class Step>
double time_steps(Step step) {
  long number = 0;
  const auto batch = [&](long steps) {
    MPI_Barrier(MPI_COMM_WORLD);
    const double start = MPI_Wtime();
    for (long done = 0; done < steps; ++done) step(++number);
    double seconds = MPI_Wtime() - start;
    MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    return seconds;
  };

  batch(1);
  long steps = 1;
  double seconds = batch(steps);
  if (seconds > seconds_per_case) return seconds;
  while (seconds < seconds_per_case / 8) seconds = batch(steps *= 2);
  std::array<double, 3> times{batch(steps), batch(steps), batch(steps)};
  std::sort(times.begin(), times.end());
  return times[1] / static_cast<double>(steps);
}

inline double stamp(long step, int of = 0) { return static_cast<double>(step + of); }

}  // namespace micro
