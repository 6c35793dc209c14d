#include "base/error.h"
#include "cli/command.h"

namespace belay::cli {

Action define_run(Command& command) {
  auto request = std::make_shared<runtime::RunRequest>();
  runtime::Program& program = request->job.programs.emplace_back();
  command.option("-n,--ranks", "N", "how many ranks; by default one for each slot, or each core",
                 [&program](const std::string& text) {
                   program.ranks = static_cast<int>(parse_number(text, 1, runtime::kMostRanks));
                 });
  add_run_options(command, *request);
  command.rest("PROGRAM", "the program and its arguments", program.arguments);
  return [request] {
    if (request->job.programs[0].arguments.empty()) fail("no program is given; see `belay run --help`");
    return runtime::run(std::move(*request));
  };
}

}  // namespace belay::cli
