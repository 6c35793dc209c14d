// Small MPI programs for the runtime's tests: runtime_job NAME [ARGUMENT]. Those that run on do so until a file appears
// in the working directory, so that no test depends on how fast they are.
#include <fcntl.h>
#include <mpi.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cinttypes>
#include <csignal>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

namespace {

int rank = 0;
int size = 0;

bool exists(const char* name) { return access(name, F_OK) == 0; }

void wait_for(const char* name) {
  while (!exists(name)) usleep(2000);
}

std::uint64_t mix(std::uint64_t value) { return value * 6364136223846793005U + 1442695040888963407U; }

// Every rank prints a line at every step, and appends it to a file of its own. jobs.py computes the same.
void solver(int words) {
  char name[32];
  std::snprintf(name, sizeof name, "steps.%d", rank);
  std::FILE* file = std::fopen(name, "w");
  std::uint64_t value = rank + 1;
  std::vector<std::uint64_t> out(words + 1), in(words + 1);
  for (int step = 0;; ++step) {
    out.back() = value;
    MPI_Sendrecv(out.data(), words + 1, MPI_UINT64_T, (rank + 1) % size, 0, in.data(), words + 1, MPI_UINT64_T,
                 (rank + size - 1) % size, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    std::uint64_t sums[2] = {mix(in.back()), rank == 0 && exists("finish")};
    MPI_Allreduce(MPI_IN_PLACE, sums, 2, MPI_UINT64_T, MPI_SUM, MPI_COMM_WORLD);
    if (sums[1] != 0) break;
    value = mix(value + sums[0]);
    for (std::FILE* stream : {stdout, file}) {
      std::fprintf(stream, "%d %d %" PRIu64 "\n", rank, step, value);
      std::fflush(stream);
    }
    usleep(2000);
  }
  std::fclose(file);
}

// The master's state depends on who asks first and on how many probes fail. Each worker sums what it is told, and in
// the end the master must remember the same sums.
void master(int boss) {
  std::vector<std::uint64_t> sums(size), told(size);
  std::uint64_t state = 1;
  for (int served = 0, working = size - 1; rank == boss && working > 0; ++served) {
    MPI_Status status;
    for (int found = 0; MPI_Iprobe(MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &found, &status), !found; usleep(100)) ++state;
    int done = 0;
    MPI_Recv(&done, 1, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &status);
    state = mix(state + status.MPI_SOURCE);
    sums[status.MPI_SOURCE] += state;
    MPI_Send(&state, 1, MPI_UINT64_T, status.MPI_SOURCE, 0, MPI_COMM_WORLD);
    working -= done;
    std::printf("0 %d %" PRIu64 "\n", served, state);
  }
  for (int done = 0; rank != boss && !done; usleep(2000)) {
    done = exists("finish");
    MPI_Sendrecv(&done, 1, MPI_INT, boss, 0, &state, 1, MPI_UINT64_T, boss, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    sums[rank] += state;
  }
  MPI_Gather(&sums[rank], 1, MPI_UINT64_T, told.data(), 1, MPI_UINT64_T, boss, MPI_COMM_WORLD);
  if (rank == boss) std::printf("%s\n", told == sums ? "agreed" : "disagreed");
}

// No replay can follow this one.
void random_sender(int /*unused*/) {
  const int source = open("/dev/urandom", O_RDONLY);
  for (std::uint64_t step = 0, sums[2] = {}; sums[1] == 0; ++step, usleep(2000)) {
    if (read(source, sums, sizeof sums[0]) < 0) std::abort();
    sums[1] = rank == 0 && exists("finish");
    MPI_Allreduce(MPI_IN_PLACE, sums, 2, MPI_UINT64_T, MPI_SUM, MPI_COMM_WORLD);
    if (rank == 0) std::printf("0 %" PRIu64 " 0\n", step);
  }
}

// Copies that many bytes of the input, and the rest when told to.
void copy_input(int first) {
  if (rank != 0) return;
  char block[4096];
  for (; first > 0 && read(0, block, 1) == 1; --first) std::putchar(block[0]);
  wait_for("copy");
  for (ssize_t got = 0; (got = read(0, block, sizeof block)) > 0;) std::fwrite(block, 1, got, stdout);
  close(creat("copied", 0600));
  wait_for("finish");
}

void half_line(int /*unused*/) {
  std::printf("%d begins", rank);
  std::fflush(stdout);
  MPI_Barrier(MPI_COMM_WORLD);
  std::fprintf(stderr, "begun\n");
  wait_for("finish");
  std::printf(" and ends\n");
}

// The last rank does something, while the others wait for it in a collective.
template <void (*Action)(int)>
void last_rank(int argument) {
  if (rank == size - 1) Action(argument);
  MPI_Barrier(MPI_COMM_WORLD);
}

void compute_for_ever(int /*unused*/) {
  for (volatile bool on = true; on;) {
  }
}

void hold_socket(int /*unused*/) {
  const int held = socket(AF_INET, SOCK_STREAM, 0);
  std::printf("holding\n");
  wait_for("release");
  close(held);
  std::printf("released\n");
  wait_for("finish");
}

void abort_when_told(int status) {
  wait_for("finish");
  MPI_Abort(MPI_COMM_WORLD, status);
}

void exit_when_told(int status) {
  wait_for("finish");
  std::exit(status);
}

void crash_when_told(int /*unused*/) {
  wait_for("finish");
  std::raise(SIGSEGV);
}

void hello(int /*unused*/) { std::printf("hello from %d of %d\n", rank, size); }

constexpr struct {
  const char* name;
  void (*run)(int);
} kPrograms[] = {
    {"hello", hello},
    {"solver", solver},
    {"master", master},
    {"random", random_sender},
    {"copy", copy_input},
    {"half-line", half_line},
    {"spin", last_rank<compute_for_ever>},
    {"socket", last_rank<hold_socket>},
    {"abort", last_rank<abort_when_told>},
    {"exit", last_rank<exit_when_told>},
    {"crash", last_rank<crash_when_told>},
};

}  // namespace

int main(int argc, char** argv) {
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  const int argument = argc > 2 ? std::atoi(argv[2]) : 0;
  for (const auto& program : kPrograms) {
    if (std::strcmp(program.name, argv[1]) == 0) program.run(argument);
  }
  MPI_Finalize();
  return std::strcmp(argv[1], "hello") == 0 && rank == size - 1 ? argument : 0;
}
