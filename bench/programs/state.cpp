// state MIB: a job to checkpoint. Each rank holds that much incompressible data, and obeys files that appear in the
// working directory: "touch" makes it change one page in a hundred, and "finish" makes it check its data and end.

#include <mpi.h>
#include <unistd.h>

#include <cstdint>
#include <cstdio>
#include <string>
#include <vector>

namespace {

constexpr std::size_t kTouchedEvery = 100 * 4096 / sizeof(std::uint64_t);

int own_rank = 0;

std::uint64_t noise(std::size_t index) {
  std::uint64_t bits = (index + (std::uint64_t{1} << 40) * own_rank) * 0x9e3779b97f4a7c15;
  bits = (bits ^ bits >> 31) * 0xbf58476d1ce4e5b9;
  return bits ^ bits >> 29;
}

void announce(const char* line) {
  MPI_Barrier(MPI_COMM_WORLD);
  if (own_rank == 0) std::puts(line);
  std::fflush(stdout);
}

bool asked_to(const char* name) {
  int asked = access(name, F_OK) == 0;
  MPI_Allreduce(MPI_IN_PLACE, &asked, 1, MPI_INT, MPI_LOR, MPI_COMM_WORLD);
  return asked != 0;
}

}  // namespace

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &own_rank);
  std::vector<std::uint64_t> data((argc > 1 ? std::stoul(argv[1]) << 20 : 0) / sizeof(std::uint64_t));
  for (std::size_t at = 0; at < data.size(); ++at) data[at] = noise(at);
  announce("ready");

  bool touched = false;
  while (!asked_to("finish")) {
    if (!touched && asked_to("touch")) {
      for (std::size_t at = 0; at < data.size(); at += kTouchedEvery) ++data[at];
      touched = true;
      announce("touched");
    }
    usleep(500);
  }
  announce("finishing");

  for (std::size_t at = 0; at < data.size(); ++at) {
    if (data[at] != noise(at) + (touched && at % kTouchedEvery == 0 ? 1 : 0)) MPI_Abort(MPI_COMM_WORLD, 1);
  }
  announce("done");
  MPI_Finalize();
}
