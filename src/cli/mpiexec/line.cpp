#include "cli/mpiexec/line.h"

#include <algorithm>
#include <map>
#include <utility>

#include "base/error.h"
#include "base/input_file.h"
#include "base/path.h"
#include "base/split.h"
#include "cli/command.h"
#include "cli/mpiexec/choices.h"
#include "control/rank_messages.h"
#include "runtime/launch/system/process.h"
#include "runtime/launch/system/text.h"

namespace belay::cli {
namespace {

// Each line of the file is one program. Quotes keep a word together, and a "#" that starts a word ends the line.
std::vector<std::string> read_program_file(const std::string& path) {
  const std::string content = read_typed_file(path);
  std::vector<std::string> words;
  for (const std::string_view line : split(launch::without_byte_order_mark(content), "\r\n")) {
    bool in_word = false;
    char quote = 0;
    for (const char c : line) {
      if (!quote && (c == ' ' || c == '\t')) {
        in_word = false;
        continue;
      }
      if (!in_word && c == '#') break;
      if (!std::exchange(in_word, true)) words.emplace_back();
      if (quote ? c == quote : c == '\'' || c == '"') {
        quote = quote ? 0 : c;
      } else {
        words.back() += c;
      }
    }
    if (quote) fail("{}: a quote is not closed in '{}'", path, launch::last_words(line));
    if (!words.empty() && words.back() != ":") words.emplace_back(":");
  }
  if (words.empty()) fail("{} names no program; put one on each line, as in -n 4 ./solver", path);
  words.pop_back();
  return words;
}

void parse_words(MpiexecChoices& choices, std::vector<std::string> words) {
  bool read_a_file = false;
  for (std::size_t at = 0; at < words.size() && choices.line.answer.empty();) {
    if (words[at].starts_with('-') && words[at] != "--") {
      at = apply_mpiexec_option(choices, words, at);
      if (const std::optional<std::string> path = std::exchange(choices.program_file, {})) {
        if (std::exchange(read_a_file, true)) fail("{} is a second file of programs; give only one", *path);
        const std::vector<std::string> more = read_program_file(*path);
        words.insert(words.begin() + at, more.begin(), more.end());
      }
    } else {
      if (words[at] == "--") ++at;
      while (at < words.size() && words[at] != ":") choices.segment().program.arguments.push_back(words[at++]);
      if (at++ < words.size()) choices.segments.emplace_back();
    }
  }
}

void read_launcher_variables(MpiexecChoices& choices) {
  runtime::Options& options = choices.options();
  if (options.hostfile.empty() && options.hosts.empty() && choices.segments[0].hosts.empty()) {
    options.hostfile = launch::variable("HYDRA_HOST_FILE");
  }
  if (const std::string extra = launch::variable("HYDRA_LAUNCHER_EXTRA_ARGS"); !extra.empty()) {
    options.method.ssh = (options.method.ssh.empty() ? "ssh" : options.method.ssh) + " " + extra;
  }
  if (const std::string limit = launch::variable("MPIEXEC_TIMEOUT"); !limit.empty() && options.timeout_ms == 0) {
    options.timeout_ms = launch::whole_number(limit).value_or(0) * std::int64_t{1000};
  }
}

void settle_environment(MpiexecChoices& choices) {
  runtime::Job& job = choices.line.request.job;
  if (!choices.search_path.empty()) {
    choices.environment.push_back(fmt::format("PATH={}:{}", choices.search_path, launch::variable("PATH")));
  }
  const auto select = [ours = job.environment](const std::optional<MpiexecChoices::Names>& names) {
    std::vector<std::string> kept = ours;
    std::erase_if(kept, [&](const std::string& entry) {
      return names && std::find(names->begin(), names->end(), entry.substr(0, entry.find('='))) == names->end();
    });
    return kept;
  };
  // A program can only add to the job's variables, so where one is to have fewer, each brings its own.
  const bool apart =
      std::any_of(choices.segments.begin(), choices.segments.end(), [](auto& s) { return s.inherited.has_value(); });
  job.environment = apart ? std::vector<std::string>() : select(choices.inherited);
  for (const std::string& setting : choices.environment) launch::set_variable(job.environment, setting);
  if (!apart) return;
  for (MpiexecChoices::Segment& segment : choices.segments) {
    std::vector<std::string> own = select(segment.inherited ? segment.inherited : choices.inherited);
    for (const std::string& setting : choices.environment) launch::set_variable(own, setting);
    for (const std::string& setting : segment.program.environment) launch::set_variable(own, setting);
    segment.program.environment = std::move(own);
  }
}

// Deals the ranks round the hosts that still have a free slot, and starts afresh when none has.
launch::Placement deal_ranks(const std::vector<launch::Host>& hosts, int ranks, int per_host) {
  launch::Placement placement;
  for (int round = 0; std::ssize(placement) < ranks;) {
    const std::size_t before = placement.size();
    for (int host = 0; host < std::ssize(hosts) && std::ssize(placement) < ranks; ++host) {
      if (round < (per_host > 0 ? per_host : hosts[host].slots)) placement.push_back(host);
    }
    round = placement.size() > before ? round + 1 : 0;
  }
  return placement;
}

// For the layouts that the options of a job cannot express: hosts for each program, and ranks dealt round.
void lay_out(MpiexecChoices& choices) {
  const runtime::Options& options = choices.options();
  runtime::Site& site = choices.line.request.site;
  std::map<std::string, int> numbers;
  for (MpiexecChoices::Segment& segment : choices.segments) {
    const std::vector<launch::Host> hosts =
        launch::choose_hosts(options.hostfile, segment.hosts.empty() ? options.hosts : segment.hosts);
    int& ranks = segment.program.ranks;
    if (ranks == 0) ranks = launch::total_slots(hosts, options.per_host);
    launch::check_rank_count(std::ssize(site.placement) + ranks);
    // Programs without hosts of their own go on where the one before left off.
    const int skipped = segment.hosts.empty() ? static_cast<int>(site.placement.size()) : 0;
    const launch::Placement own = choices.round_robin ? deal_ranks(hosts, skipped + ranks, options.per_host)
                                                      : launch::place(hosts, skipped + ranks, options.per_host);
    for (const launch::Host& host : hosts) {
      if (numbers.try_emplace(host.name, site.hosts.size()).second) site.hosts.push_back(host);
    }
    for (int rank = skipped; rank < skipped + ranks; ++rank) site.placement.push_back(numbers[hosts[own[rank]].name]);
  }
}

// The pattern as one word to the shell, which fills in the rank and the host.
std::string file_word(const std::string& pattern) {
  std::string word = pattern.starts_with('/') ? "" : launch::shell_quote(absolute_path(".") + "/");
  for (std::size_t at = 0; at < pattern.size(); ++at) {
    const char field = pattern[at] == '%' ? pattern[++at] : '\0';
    if (field == 'r') {
      word += fmt::format("\"${}\"", control::kRankVariable);
    } else if (field == 'h') {
      word += "\"$(uname -n)\"";
    } else if (field == '%' || (field == '\0' && at < pattern.size())) {
      word += launch::shell_quote(pattern.substr(at, 1));
    } else {
      fail("in the file name {}, % must be followed by r for the rank, h for the host, or %", pattern);
    }
  }
  return word;
}

// Each rank opens its own files, so they roll back like any other that it writes.
void redirect_output(MpiexecChoices& choices) {
  // Like the daemon, it looks in the working directory last.
  constexpr const char* kRunProgram = R"(command -v "$0" >/dev/null && exec "$0" "$@"; exec "./$0" "$@")";
  std::string script;
  for (const auto& [stream, pattern] : {std::pair(1, choices.output_pattern), std::pair(2, choices.error_pattern)}) {
    if (pattern.empty()) continue;
    const bool same = stream == 2 && pattern == choices.output_pattern;
    const bool shared = pattern.find("%r") == pattern.npos;
    if (shared && pattern.find('%') == pattern.npos) choices.line.request.files_to_empty.push_back(pattern);
    script += same ? "exec 2>&1; "
                   : fmt::format(R"(file={}; mkdir -p "${{file%/*}}/"; exec {}{}"$file"; )", file_word(pattern), stream,
                                 shared ? ">>" : ">");
  }
  if (script.empty()) return;
  for (MpiexecChoices::Segment& segment : choices.segments) {
    std::vector<std::string>& arguments = segment.program.arguments;
    arguments.insert(arguments.begin(), {"/bin/sh", "-c", script + kRunProgram});
  }
}

}  // namespace

MpiexecLine parse_mpiexec_line(const std::vector<std::string>& words) {
  MpiexecChoices choices;
  parse_words(choices, words);
  if (!choices.line.answer.empty()) return std::move(choices.line);

  bool own_hosts = false;
  for (MpiexecChoices::Segment& segment : choices.segments) {
    if (segment.program.arguments.empty()) fail("mpiexec needs a program, as in `mpiexec -n 4 ./solver`");
    if (choices.segments.size() > 1 && segment.program.ranks == 0) segment.program.ranks = 1;
    own_hosts |= &segment != &choices.segments[0] && !segment.hosts.empty();
  }
  read_launcher_variables(choices);
  if (!own_hosts && !choices.segments[0].hosts.empty())
    choices.options().hosts = std::exchange(choices.segments[0].hosts, "");
  if (own_hosts || choices.round_robin) lay_out(choices);
  settle_environment(choices);
  redirect_output(choices);
  for (MpiexecChoices::Segment& segment : choices.segments) {
    choices.line.request.job.programs.push_back(std::move(segment.program));
  }
  return std::move(choices.line);
}

}  // namespace belay::cli
