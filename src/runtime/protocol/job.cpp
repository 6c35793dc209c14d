#include "runtime/job.h"

#include "base/path.h"
#include "runtime/launch/system/process.h"

namespace belay::runtime {

Job Job::here() { return {.environment = launch::own_environment(), .directory = absolute_path(".")}; }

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

std::string Job::directory_of(const Program& program) const {
  if (program.directory.empty()) return directory;
  return program.directory.starts_with('/') ? program.directory : directory + "/" + program.directory;
}

}  // namespace belay::runtime
