#include "cli/command.h"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include "base/error.h"
#include "base/version.h"

namespace belay::cli {
namespace {

constexpr int kUsageStatus = 2;

// CLI11 leaves off at the first word that is no option, or at "--"; see Command::rest().
void finish_parsing(CLI::App& app, std::vector<std::string>* rest) {
  if (!rest) return;
  *rest = app.remaining();
  if (!rest->empty() && rest->front() == "--") {
    rest->erase(rest->begin());
  } else if (!rest->empty() && rest->front().starts_with('-')) {
    throw CLI::ParseError("there is no option " + rest->front(), kUsageStatus);
  }
}

int refuse_usage(const std::string& command, std::string_view cause) {
  report(fmt::format("{}; see `{} --help`", cause, command));
  return kUsageStatus;
}

int run_subcommand(const Subcommand& subcommand, std::vector<std::string> words) {
  CLI::App app(subcommand.summary, fmt::format("belay {}", subcommand.name));
  app.get_formatter()->column_width(28);
  Command command(app);
  const Action action = subcommand.define(command);
  // CLI11 would take the first word after "--" for a DIR that was left out.
  std::vector<std::string> after_dashes;
  if (const auto dashes = std::find(words.begin(), words.end(), "--");
      dashes != words.end() && command.rest_words() && app.get_option_no_throw("DIR")) {
    after_dashes.assign(dashes + 1, words.end());
    words.erase(dashes, words.end());
  }
  try {
    std::reverse(words.begin(), words.end());
    app.parse(words);
    finish_parsing(app, command.rest_words());
    for (std::string& word : after_dashes) command.rest_words()->push_back(std::move(word));
  } catch (const CLI::CallForHelp&) {
    std::fputs(app.help().c_str(), stdout);
    return 0;
  } catch (const CLI::ParseError& error) {
    return refuse_usage(app.get_name(), error.what());
  }
  return action();
}

void list_subcommands(const std::vector<Subcommand>& subcommands, std::FILE* stream) {
  fmt::print(stream,
             "Belay runs MPI programs, checkpoints them, and brings them back.\n\nUsage: belay COMMAND [ARGS...]\n\n");
  for (const Subcommand& each : subcommands) {
    if (*each.summary) fmt::print(stream, "  {:<12}{}\n", each.name, each.summary);
  }
  fmt::print(stream, "\n`belay COMMAND --help` lists a command's options, and `belay --version` names the release.\n");
}

}  // namespace

void Command::option(const std::string& names, const std::string& value_name, const std::string& help, Setter set) {
  const auto set_all = [set = std::move(set), name = names.substr(names.rfind(',') + 1)](const CLI::results_t& values) {
    try {
      for (const std::string& value : values) set(value);
    } catch (const Failure& failure) {
      throw CLI::ValidationError(name, failure.what());
    }
    return true;
  };
  app_.add_option(names, CLI::callback_t(set_all), help)
      ->type_name(value_name)
      ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll)
      ->group(group_);
}

void Command::flag(const std::string& names, const std::string& help, std::function<void()> set) {
  app_.add_flag_callback(names, std::move(set), help)->group(group_);
}

void Command::text(const std::string& names, const std::string& value_name, const std::string& help,
                   std::string& value) {
  option(names, value_name, help, [&value](const std::string& given) {
    if (given.empty()) fail("the value is empty");
    value = given;
  });
}

void Command::flag(const std::string& names, const std::string& help, bool& value) {
  flag(names, help, [&value] { value = true; });
}

void Command::folder(std::string& value) {
  const auto set = [&value](const CLI::results_t& values) { return !(value = values.at(0)).empty(); };
  app_.add_option("DIR", CLI::callback_t(set), "the job's folder; may be left out when only one job is meant");
}

void Command::rest(const std::string& name, const std::string& help, std::vector<std::string>& words) {
  // Not a positional, since CLI11 would take a word such as "[1,2]" for a list.
  app_.prefix_command()->footer(
      fmt::format("After the options, and an optional `--`:\n  {:<26}{}", name + "...", help));
  rest_ = &words;
}

int dispatch(const std::vector<Subcommand>& subcommands, int argc, char** argv) {
  const std::vector<std::string> words(argv + 1, argv + argc);
  const std::string first = words.empty() ? "" : words[0];
  if (first == "--version" || first == "-V" || first == "version") {
    fmt::print("Belay {}\n", version());
    return 0;
  }
  const bool help = first == "--help" || first == "-h" || first == "help";
  if (words.empty() || (help && words.size() == 1)) {
    list_subcommands(subcommands, help ? stdout : stderr);
    return help ? 0 : kUsageStatus;
  }
  for (const Subcommand& each : subcommands) {
    if (help && words[1] == each.name) return run_subcommand(each, {"--help"});
    if (first == each.name) return run_subcommand(each, {words.begin() + 1, words.end()});
  }
  return refuse_usage("belay", fmt::format("there is no command '{}'", words[help ? 1 : 0]));
}

}  // namespace belay::cli
