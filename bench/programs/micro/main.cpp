// micro MILLISECONDS CASE:SIZE...: runs each case for about that long, and prints "CASE:SIZE SECONDS" for it.

#include <cstdio>
#include <string>

#include "micro.h"

namespace {

const char* running = "start-up";

[[noreturn]] void give_up(const char* why) {
  std::fprintf(stderr, "micro: rank %d: %s: %s\n", micro::rank, running, why);
  MPI_Abort(MPI_COMM_WORLD, 1);
  std::abort();
}

double run(const std::string& argument) {
  const std::size_t colon = argument.find(':');
  const int size = colon == std::string::npos ? 0 : std::stoi(argument.substr(colon + 1));
  for (const auto cases :
       {micro::message_cases, micro::collective_cases, micro::one_sided_cases, micro::object_cases}) {
    for (const micro::Case& each : cases()) {
      if (argument.substr(0, colon) == each.name) return each.run(size);
    }
  }
  give_up("no such case");
}

}  // namespace

void micro::wrong_result() { give_up("wrong result"); }

int main(int argc, char** argv) {
  const bool threads = std::any_of(argv + 1, argv + argc, [](char* word) { return std::strstr(word, "thread"); });
  int provided = 0;
  MPI_Init_thread(&argc, &argv, threads ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, &provided);
  MPI_Comm_rank(MPI_COMM_WORLD, &micro::rank);
  MPI_Comm_size(MPI_COMM_WORLD, &micro::ranks);
  if (argc < 3 || micro::ranks < 2) give_up("usage: micro MILLISECONDS CASE:SIZE..., on two ranks or more");
  if (threads && provided != MPI_THREAD_MULTIPLE) give_up("the library has no MPI_THREAD_MULTIPLE");
  micro::seconds_per_case = std::stod(argv[1]) / 1000;

  for (int index = 2; index < argc; ++index) {
    running = argv[index];
    const double seconds = run(running);
    if (micro::rank == 0) std::printf("%s %.6g\n", running, seconds);
  }
  if (micro::rank == 0) std::puts("done");
  std::fflush(stdout);
  MPI_Finalize();
}
