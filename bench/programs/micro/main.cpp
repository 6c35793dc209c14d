// micro MILLISECONDS single|multiple CASE:SIZE...
//
// Runs each case for about that long at that thread level, and prints "CASE:SIZE SECONDS" for it. For a case @PATH,
// rank R takes cases from the named pipe PATH.R up to an empty line. It sleeps in between, so that jobs can take turns.

#include <cstdio>
#include <fstream>
#include <string>

#include "micro.h"

namespace {

std::string running = "start-up";

[[noreturn]] void give_up(const char* why) {
  std::fprintf(stderr, "micro: rank %d: %s: %s\n", micro::rank, running.c_str(), why);
  MPI_Abort(MPI_COMM_WORLD, 1);
  std::abort();
}

double run(const std::string& argument) {
  const std::size_t colon = argument.find(':');
  const int size = colon == std::string::npos ? 0 : std::stoi(argument.substr(colon + 1));
  for (const auto cases : {micro::message_cases, micro::collective_cases, micro::one_sided_cases, micro::object_cases,
                           micro::floor_cases}) {
    for (const micro::Case& each : cases()) {
      if (argument.substr(0, colon) == each.name) return each.run(size);
    }
  }
  give_up("no such case");
}

void run_and_print(const std::string& argument) {
  running = argument;
  const double seconds = run(argument);
  if (micro::rank == 0) std::printf("%s %.6g\n", argument.c_str(), seconds);
  std::fflush(stdout);
}

// The pipe is closed while a case runs, since a checkpoint could not save it.
std::string next_case(const std::string& path) {
  std::string line;
  std::getline(std::ifstream(path + "." + std::to_string(micro::rank)), line);
  return line;
}

}  // namespace

void micro::wrong_result() { give_up("wrong result"); }

int main(int argc, char** argv) {
  const int wanted = argc > 2 && std::strcmp(argv[2], "multiple") == 0 ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE;
  int provided = 0;
  MPI_Init_thread(&argc, &argv, wanted, &provided);
  MPI_Comm_rank(MPI_COMM_WORLD, &micro::rank);
  MPI_Comm_size(MPI_COMM_WORLD, &micro::ranks);
  if (argc < 4 || micro::ranks < 2)
    give_up("usage: micro MILLISECONDS single|multiple CASE:SIZE..., on two ranks or more");
  if (provided < wanted) give_up("the library has no MPI_THREAD_MULTIPLE");
  micro::seconds_per_case = std::stod(argv[1]) / 1000;

  for (int index = 3; index < argc; ++index) {
    if (argv[index][0] != '@') {
      run_and_print(argv[index]);
      continue;
    }
    for (std::string line; !(line = next_case(argv[index] + 1)).empty();) run_and_print(line);
  }
  if (micro::rank == 0) std::puts("done");
  std::fflush(stdout);
  MPI_Finalize();
}
