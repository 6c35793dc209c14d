// busy STEPS-FILE: keeps messages of every kind, nonblocking collectives, a sub-communicator and a second thread in
// flight, and prints sums whose bits depend on all of them. It runs until it has done as many steps as the file says,
// so a test can let it run for as long as it needs, and then ask an undisturbed run for as many.
#include <mpi.h>

#include <cmath>
#include <cstdio>
#include <future>
#include <vector>

namespace {

constexpr int kSizes[] = {1, 40, 700, 3000, 30000};

struct World {
  int rank = 0;
  int size = 0;
  MPI_Comm half = MPI_COMM_NULL;
};

double thread_work(double seed) {
  for (int turn = 1; turn < 3000; ++turn) seed = std::sin(seed) + 1.0 / turn;
  return seed;
}

double step(const World& world, long number, double value) {
  const int next = (world.rank + 1) % world.size;
  const int previous = (world.rank + world.size - 1) % world.size;
  const int count = kSizes[number % std::size(kSizes)];
  std::vector<double> out(count);
  std::vector<double> in(count);
  std::vector<double> sums(count);
  for (int index = 0; index < count; ++index) out[index] = value / (index + 3);
  std::future<double> aside = std::async(std::launch::async, thread_work, value);

  double half_sum = 0;
  double echo = 0;
  MPI_Request requests[5];
  MPI_Issend(out.data(), count, MPI_DOUBLE, next, 1, MPI_COMM_WORLD, &requests[0]);
  MPI_Iallreduce(out.data(), sums.data(), count, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD, &requests[1]);
  MPI_Isend(&value, 1, MPI_DOUBLE, previous, 2, MPI_COMM_WORLD, &requests[2]);
  MPI_Iallreduce(&value, &half_sum, 1, MPI_DOUBLE, MPI_SUM, world.half, &requests[3]);
  const double from_thread = aside.get();
  MPI_Irecv(&echo, 1, MPI_DOUBLE, MPI_ANY_SOURCE, 2, MPI_COMM_WORLD, &requests[4]);
  MPI_Recv(in.data(), count, MPI_DOUBLE, previous, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  MPI_Waitall(5, requests, MPI_STATUSES_IGNORE);

  double mixed = value + from_thread + half_sum + echo;
  for (int index = 0; index < count; ++index) mixed += in[index] + sums[index];
  return std::fmod(mixed, 7.0) + 0.1 * world.rank;
}

// The file is empty until the test has had enough. A step that has gone by means now.
bool time_to_end(const World& world, const char* path, long number) {
  int end = 0;
  if (world.rank == 0) {
    long last = 0;
    std::FILE* file = std::fopen(path, "r");
    end = std::fscanf(file, "%ld", &last) == 1 && number >= last;
    std::fclose(file);
  }
  MPI_Bcast(&end, 1, MPI_INT, 0, MPI_COMM_WORLD);
  return end != 0;
}

}  // namespace

int main(int argc, char** argv) {
  int provided = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
  World world;
  MPI_Comm_rank(MPI_COMM_WORLD, &world.rank);
  MPI_Comm_size(MPI_COMM_WORLD, &world.size);
  MPI_Comm_split(MPI_COMM_WORLD, world.rank % 2, -world.rank, &world.half);

  double value = 1.0 + world.rank;
  long number = 0;
  while (number % 10 != 0 || !time_to_end(world, argv[1], number)) value = step(world, number++, value);

  double total = 0;
  MPI_Reduce(&value, &total, 1, MPI_DOUBLE, MPI_SUM, 0, MPI_COMM_WORLD);
  if (world.rank == 0) std::printf("%ld %a\n", number, total);
  MPI_Finalize();
}
