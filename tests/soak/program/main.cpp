// random_program SEED all|replayable paced|unpaced LEASH
//
// It may run as many steps as the file LEASH is long, and then sleeps until that grows or LEASH.end exists. The driver
// only lengthens it, so every rank, in every life, comes to the same end. `replayable` leaves out the operations that
// make local recovery fall back.
#include <sys/stat.h>
#include <unistd.h>

#include <cinttypes>
#include <cstdio>
#include <cstdlib>
#include <string>

#include "operations.h"

namespace soak {
namespace {

enum Trait { kOnWorld = 1, kUnreplayable = 2 };

struct Operation {
  const char* name;
  void (*run)(Step&);
  int weight;
  int traits = 0;
};

constexpr Operation kOperations[] = {
    {"blocking", blocking_messages, 4},
    {"nonblocking", nonblocking_messages, 4},
    {"stream", stream_of_messages, 1},
    {"wildcard", wildcard_messages, 4},
    {"persistent", persistent_messages, 2, kOnWorld},
    {"partitioned", partitioned_messages, 1},
    {"lingering", lingering_messages, 2, kOnWorld},
    {"clock", timed_messages, 1},
    {"threads", threaded_messages, 1, kUnreplayable},
    {"broadcast", broadcast, 2},
    {"gather", gather_or_scatter, 3},
    {"alltoall", all_to_all, 2},
    {"neighbours", neighbour_exchange, 1},
    {"reduction", reduction, 5},
    {"overlap", overlapping_reductions, 1},
    {"communicator", replace_communicator, 2, kOnWorld},
    {"intercommunicator", intercommunicator, 1},
    {"one-sided", one_sided, 4, kOnWorld | kUnreplayable},
    {"append", append_to_file, 2},
    {"overwrite", overwrite_file, 1},
    {"rename", rename_files, 2},
    {"input", read_input, 1},
    {"own-file", own_mpi_file, 1},
    {"shared-file", shared_mpi_file, 2, kOnWorld | kUnreplayable},
};

// Each program leaves some operations out and favours others, which reaches states that an even mix does not.
std::vector<const Operation*> repertoire(Random& random, bool replayable) {
  std::vector<const Operation*> choices{&kOperations[0]};
  for (const Operation& operation : kOperations) {
    const int favour = random.one_in(4) ? 0 : random.one_in(6) ? 5 : 1;
    if (replayable && (operation.traits & kUnreplayable)) continue;
    choices.insert(choices.end(), operation.weight * favour, &operation);
  }
  return choices;
}

bool may_run(int step, const std::string& leash) {
  for (;; usleep(10'000)) {
    const bool last_word = access((leash + ".end").c_str(), F_OK) == 0;
    struct stat status {};
    if (stat(leash.c_str(), &status) == 0 && step < status.st_size) return true;
    if (last_word) return false;
  }
}

// Others than rank 0, by whose lines the driver goes, keep some output in their buffers, and leave lines unfinished.
void run_step(Step& step, void (*operation)(Step&), Word& digest) {
  const bool leader = world_rank() == 0;
  std::printf("rank %d step %d %s", world_rank(), step.number, step.name);
  if (!leader && step.number > 8 && step.own.one_in(4)) std::fflush(stdout);
  operation(step);
  digest = mix(digest, step.digest);
  std::printf(" %016" PRIx64 "\n", digest);
  if (step.own.one_in(16)) std::fprintf(stderr, "remark of rank %d at step %d\n", world_rank(), step.number);
  if (leader || step.own.one_in(2)) std::fflush(stdout);
}

void finish(Step& step) {
  finish_messages(step);
  finish_windows();
  finish_files();
}

}  // namespace
}  // namespace soak

int main(int argc, char** argv) {
  using namespace soak;
  if (argc != 5) return std::fputs("usage: random_program SEED all|replayable paced|unpaced LEASH\n", stderr), 2;
  const Word seed = std::strtoull(argv[1], nullptr, 10);
  const bool replayable = std::string(argv[2]) == "replayable";
  const bool paced = std::string(argv[3]) == "paced";
  int provided = 0;
  MPI_Init_thread(&argc, &argv, replayable ? MPI_THREAD_SINGLE : MPI_THREAD_MULTIPLE, &provided);

  Random random(seed);
  const std::vector<const Operation*> choices = repertoire(random, replayable);
  Word digest = 0;
  int number = 0;
  for (; may_run(number, argv[4]); ++number) {
    const Operation& operation = *choices[random.below(std::ssize(choices))];
    const int place = operation.traits & kOnWorld ? 0 : random.below(std::ssize(communicators()));
    Step step(seed, number, operation.name, communicators()[place], paced);
    run_step(step, operation.run, digest);
  }
  Step last(seed, number, "finish", communicators()[0], paced);
  run_step(last, finish, digest);
  MPI_Finalize();
  return last.rank == last.size - 1 && seed % 4 == 0 ? 7 : 0;
}
