// How a subcommand of `belay` is written: one file, with one function that is listed below and in main.cpp.
//
//   Action define_stop(Command& command) {
//     auto folder = std::make_shared<std::string>();
//     command.folder(*folder);
//     return [folder] { ...; return 0; };
//   }
//
// The action runs if the command line parsed. It returns the exit status, or throws a Failure, which is printed.
// Command is a narrow front for CLI11, which only command.cpp compiles.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "cli/values.h"
#include "runtime/run.h"

namespace CLI {
class App;
}

namespace belay::cli {

using Action = std::function<int()>;

class Command {
 public:
  explicit Command(CLI::App& app) : app_(app) {}

  // `names` is as "-n,--ranks". A setter may throw a Failure, to which the option's name is added.
  using Setter = std::function<void(const std::string&)>;
  void option(const std::string& names, const std::string& value_name, const std::string& help, Setter set);
  void flag(const std::string& names, const std::string& help, std::function<void()> set);
  void text(const std::string& names, const std::string& value_name, const std::string& help, std::string& value);
  void flag(const std::string& names, const std::string& help, bool& value);

  // The optional positional DIR.
  void folder(std::string& value);
  // All from the first word that is no option, or from after "--".
  void rest(const std::string& name, const std::string& help, std::vector<std::string>& words);

  // Later options are listed under this heading.
  void group(const std::string& heading) { group_ = heading; }

  std::vector<std::string>* rest_words() const { return rest_; }

 private:
  std::vector<std::string>* rest_ = nullptr;
  CLI::App& app_;
  std::string group_ = "Options";
};

struct Subcommand {
  const char* name;
  const char* summary;  // empty to leave it out of the help
  std::function<Action(Command&)> define;
};

// Parses the command line, runs the chosen action and returns the exit status.
int dispatch(const std::vector<Subcommand>& subcommands, int argc, char** argv);

// The options that `run` and `restart` share. The result applies those that were given.
runtime::Amend add_job_options(Command& command);
// Those, and --dir, --resume and --overwrite, all of which are put in `request` as they are parsed.
void add_run_options(Command& command, runtime::RunRequest& request);
// How many values one of those takes; nothing for any other name.
std::optional<std::size_t> values_of_run_option(const std::string& name);

Action define_run(Command& command);
Action define_restart(Command& command);
Action define_checkpoint(Command& command);
Action define_status(Command& command);
Action define_stop(Command& command);
Action define_verify(Command& command);
Action define_migrate(Command& command);
Action define_chaos(Command& command);
Action define_why(Command& command);
Action define_debug(Command& command);
Action define_release(Command& command);
Action define_launch(Command& command);
Action define_doctor(Command& command);
Action define_probe(Command& command);

// When the program is called as mpiexec or mpirun.
int mpiexec_main(int argc, char** argv);

}  // namespace belay::cli
