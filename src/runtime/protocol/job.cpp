#include "runtime/job.h"

#include <unistd.h>

#include "base/error.h"
#include "base/path.h"

namespace belay::runtime {

Job Job::here() {
  Job job;
  for (char** entry = environ; *entry; ++entry) job.environment.emplace_back(*entry);
  job.directory = absolute_path(".");
  return job;
}

int Job::ranks() const {
  int total = 0;
  for (const Program& program : programs) total += program.ranks;
  return total;
}

int Job::program_of(int rank) const {
  int index = 0;
  for (; rank >= programs.at(index).ranks; ++index) rank -= programs[index].ranks;
  return index;
}

}  // namespace belay::runtime
