// What the options of mpiexec have said, before that is turned into a job.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/mpiexec/line.h"

namespace belay::cli {

struct MpiexecChoices {
  using Names = std::vector<std::string>;

  // One program, with the options between its colons.
  struct Segment {
    runtime::Program program;
    std::string hosts;
    std::optional<Names> inherited;  // the only variables that it gets from us
  };

  MpiexecLine line;
  std::vector<Segment> segments{1};
  std::optional<Names> inherited;
  std::vector<std::string> environment;  // for every program
  std::string search_path;
  std::optional<std::string> program_file;  // that has yet to be read
  bool round_robin = false;
  std::string output_pattern;
  std::string error_pattern;

  Segment& segment() { return segments.back(); }
  runtime::Options& options() { return line.request.job.options; }
};

// Applies the option at `words[at]` and returns the index of the word after its values.
std::size_t apply_mpiexec_option(MpiexecChoices& choices, const std::vector<std::string>& words, std::size_t at);

}  // namespace belay::cli
