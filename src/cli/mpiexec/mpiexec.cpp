// mpiexec and mpirun: `belay run` under the names and with the options that scripts expect.
#include <unistd.h>

#include "base/error.h"
#include "base/fd.h"
#include "cli/command.h"
#include "cli/mpiexec/line.h"

namespace belay::cli {

int mpiexec_main(int argc, char** argv) {
  MpiexecLine line;
  try {
    line = parse_mpiexec_line({argv + 1, argv + argc});
    if (!line.answer.empty()) {
      write_all(STDOUT_FILENO, line.answer, "standard output");
      return 0;
    }
  } catch (const Failure& failure) {
    report(failure.what());
    return 2;
  }

  const auto define = [&line](Command& command) -> Action {
    add_run_options(command, line.request);
    line.request.amend = {};  // With --resume the whole line counts, and not only the options that `belay run` knows.
    return [&line] { return runtime::run(std::move(line.request)); };
  };
  std::string verb = "run";
  std::vector<char*> words{argv[0], verb.data()};
  for (std::string& word : line.belay_options) words.push_back(word.data());
  return dispatch({{"run", "", define}}, static_cast<int>(words.size()), words.data());
}

}  // namespace belay::cli
