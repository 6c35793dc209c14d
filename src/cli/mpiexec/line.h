// The command line of mpiexec, in the spellings of both Hydra and Open MPI. It has its own table, since options such as
// `-genv NAME VALUE` and programs between colons are beyond CLI11. An option that Belay cannot honour is refused by
// name; only those that change nothing for the program are accepted and ignored.
#pragma once

#include <string>
#include <vector>

#include "runtime/run.h"

namespace belay::cli {

struct MpiexecLine {
  runtime::RunRequest request;
  std::vector<std::string> belay_options;  // such as --dir and --every, for the parser of `belay run`
  std::string answer;                      // to print in place of running anything: the help or the version
};

// Throws a Failure. Reads the files and the variables that the line refers to, but changes nothing.
MpiexecLine parse_mpiexec_line(const std::vector<std::string>& words);

}  // namespace belay::cli
