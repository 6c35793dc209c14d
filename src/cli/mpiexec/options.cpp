// The table of mpiexec's options.
#include <algorithm>
#include <climits>
#include <cstdlib>
#include <span>

#include "base/error.h"
#include "base/path.h"
#include "base/split.h"
#include "base/version.h"
#include "cli/command.h"
#include "cli/mpiexec/choices.h"
#include "runtime/launch/system/text.h"

namespace belay::cli {
namespace {

using Choices = MpiexecChoices;
using Values = std::span<const std::string>;

int count_of(const std::string& text) { return static_cast<int>(parse_number(text, 1, INT_MAX)); }

Choices::Names names_of(const std::string& list) {
  const std::vector<std::string_view> names = split(list, ",");
  return {names.begin(), names.end()};
}

std::string setting_of(const std::string& name, const std::string& value) {
  if (name.empty() || name.find('=') != name.npos) fail("'{}' is not the name of a variable", name);
  return name + "=" + value;
}

void export_variable(Choices& choices, Values values) {
  if (values[0].find('=') != std::string::npos) {
    choices.environment.push_back(values[0]);
  } else if (const char* value = std::getenv(values[0].c_str())) {
    choices.environment.push_back(setting_of(values[0], value));
  }
}

void set_binding(Choices& choices, Values values) {
  using runtime::Binding;
  constexpr std::pair<std::string_view, Binding> kBindings[] = {
      {"none", Binding::kNone}, {"hwthread", Binding::kHardwareThread}, {"core", Binding::kCore},
      {"numa", Binding::kNuma}, {"socket", Binding::kSocket},           {"package", Binding::kSocket}};
  const std::string text = launch::lower_case(values[0]);
  const std::string level = text.substr(0, text.find(':'));
  const auto* found =
      std::find_if(std::begin(kBindings), std::end(kBindings), [&](auto& row) { return row.first == level; });
  if (found == std::end(kBindings))
    fail("Belay cannot bind to '{}'; choose none, hwthread, core, numa or socket", values[0]);
  // Hydra's "core:4" is several cores for each rank, which is what the equal shares of kAuto are.
  const bool several = launch::whole_number(text.substr(text.find(':') + 1)).value_or(1) > 1;
  choices.options().binding = several ? Binding::kAuto : found->second;
}

void set_mapping(Choices& choices, Values values) {
  const std::string text = launch::lower_case(values[0]);
  const std::vector<std::string_view> parts = split(text, ":");
  // Within a host Belay spreads the ranks evenly over the cores, which serves for all of these.
  const auto within_host = split("slot hwthread core l1cache l2cache l3cache numa socket package board", " ");
  if (parts.size() >= 3 && parts[0] == "ppr" && parts[2] == "node") {
    choices.options().per_host = count_of(std::string(parts[1]));
  } else if (!parts.empty() && parts[0] == "node") {
    choices.round_robin = true;
  } else if (!text.starts_with(':') &&
             (parts.empty() || !std::count(within_host.begin(), within_host.end(), parts[0]))) {
    fail("Belay cannot map by '{}'; choose slot, core, numa, socket, node or ppr:N:node", values[0]);
  }
}

void set_launcher(Choices& choices, Values values) {
  launch::Method& method = choices.options().method;
  const std::string name = launch::lower_case(values[0]);
  method.launcher = name == "rsh" || name == "fork" ? "ssh" : name;
  if (name == "rsh" && method.ssh.empty()) method.ssh = "rsh";
  if (name == "fork") method.ssh = R"(/bin/sh -c 'eval "$2"' sh)";
}

void set_mca(Choices& choices, Values values) {
  launch::Method& method = choices.options().method;
  const std::string& name = values[0];
  if (name == "plm_rsh_agent" || name == "plm_ssh_agent" || name == "orte_rsh_agent") {
    method.ssh = values[1].substr(0, values[1].find(" : "));
  } else if (name == "plm_rsh_args" || name == "plm_ssh_args") {
    method.ssh = (method.ssh.empty() ? "ssh" : method.ssh) + " " + values[1];
  } else if (name == "plm_rsh_no_tree_spawn" || name == "plm_ssh_no_tree_spawn") {
    if (values[1] != "0" && values[1] != "false") method.fanout = launch::kMostHosts;
  } else if (name == "routed_radix") {
    method.fanout = count_of(values[1]);
  } else {
    choices.environment.push_back(setting_of("OMPI_MCA_" + name, values[1]));
  }
}

void set_input(Choices& choices, Values values) {
  const bool none = launch::lower_case(values[0]) == "none";
  choices.options().input_rank = none ? runtime::kNoRank : static_cast<int>(parse_number(values[0], 0, INT_MAX));
}

void set_output_folder(Choices& choices, Values values) {
  std::string folder;
  for (const char c : values[0]) folder.append(c == '%' ? 2 : 1, c);
  choices.output_pattern = folder + "/1/rank.%r/stdout";
  choices.error_pattern = folder + "/1/rank.%r/stderr";
}

void no_effect(Choices&, Values) {}

std::string mpiexec_help();

// A row without names is a heading.
struct MpiexecOption {
  std::string_view names;   // without dashes
  std::string_view values;  // a word for each
  std::string_view help;
  void (*apply)(Choices&, Values) = nullptr;
};

// clang-format off
constexpr MpiexecOption kMpiexecOptions[] = {
    {.help = "For one program"},
    {"n np c", "N", "ranks", [](Choices& c, Values v) { c.segment().program.ranks = count_of(v[0]); }},
    {"wdir wd", "DIR", "working directory",
     [](Choices& c, Values v) { c.segment().program.directory = absolute_path(v[0]); }},
    {"host H", "A,B", "its hosts",
     [](Choices& c, Values v) { c.segment().hosts += (c.segment().hosts.empty() ? "" : ",") + v[0]; }},
    {"env", "NAME VALUE", "set a variable",
     [](Choices& c, Values v) { c.segment().program.environment.push_back(setting_of(v[0], v[1])); }},
    {"envlist", "A,B", "pass on only these variables",
     [](Choices& c, Values v) { c.segment().inherited = names_of(v[0]); }},
    {"envnone", "", "pass on no variables", [](Choices& c, Values) { c.segment().inherited.emplace(); }},

    {.help = "Hosts"},
    {"f hostfile machinefile default-hostfile", "FILE", "lines of host[:N] or host slots=N",
     [](Choices& c, Values v) { c.options().hostfile = absolute_path(v[0]); }},
    {"hosts hostlist", "A:2,B:2", "hosts on the command line", [](Choices& c, Values v) { c.options().hosts = v[0]; }},
    {"ppn N npernode perhost grr", "N", "ranks on each host",
     [](Choices& c, Values v) { c.options().per_host = count_of(v[0]); }},
    {"pernode", "", "one rank on each host", [](Choices& c, Values) { c.options().per_host = 1; }},
    {"map-by rank-by", "slot|node|ppr:N:node", "fill each host in turn, deal ranks round the hosts, or put N on each",
     set_mapping},
    {"bynode rr", "", "as -map-by node", [](Choices& c, Values) { c.round_robin = true; }},
    {"bind-to binding", "none|hwthread|core|numa|socket", "the CPUs that each rank may use", set_binding},
    {"bind-to-core", "", "as -bind-to core", [](Choices& c, Values) { c.options().binding = runtime::Binding::kCore; }},
    {"bind-to-socket", "", "as -bind-to socket",
     [](Choices& c, Values) { c.options().binding = runtime::Binding::kSocket; }},

    {.help = "Environment"},
    {"genv", "NAME VALUE", "set a variable",
     [](Choices& c, Values v) { c.environment.push_back(setting_of(v[0], v[1])); }},
    {"x", "NAME[=VALUE]", "pass on or set a variable", export_variable},
    {"genvlist", "A,B", "pass on only these variables", [](Choices& c, Values v) { c.inherited = names_of(v[0]); }},
    {"genvnone", "", "pass on no variables", [](Choices& c, Values) { c.inherited.emplace(); }},
    {"path", "DIR", "put DIR first in PATH", [](Choices& c, Values v) { c.search_path = v[0]; }},
    {"mca gmca omca prtemca", "NAME VALUE", "set OMPI_MCA_NAME; those for ssh and the tree apply to Belay", set_mca},
    {"pmixmca", "NAME VALUE", "set PMIX_MCA_NAME",
     [](Choices& c, Values v) { c.environment.push_back(setting_of("PMIX_MCA_" + v[0], v[1])); }},

    {.help = "Streams"},
    {"l prepend-rank tag-output", "", "begin each line with its rank",
     [](Choices& c, Values) { c.options().tag_output = true; }},
    {"outfile-pattern outfile", "FILE", "write standard output there; %r is the rank and %h the host",
     [](Choices& c, Values v) { c.output_pattern = v[0]; }},
    {"errfile-pattern errfile", "FILE", "the same for standard error",
     [](Choices& c, Values v) { c.error_pattern = v[0]; }},
    {"output-filename", "DIR", "write to DIR/1/rank.N/stdout and stderr", set_output_folder},
    {"stdin", "RANK", "who gets standard input, or none", set_input},

    {.help = "Other"},
    {"configfile app", "FILE", "read the programs and their options from FILE, one on each line",
     [](Choices& c, Values v) { c.program_file = v[0]; }},
    {"timeout", "SECONDS", "end the job after so long",
     [](Choices& c, Values v) { c.options().timeout_ms = parse_milliseconds(v[0]); }},
    {"launcher bootstrap", "ssh|slurm|hydra|rsh|fork", "what starts the daemons", set_launcher},
    {"launcher-exec bootstrap-exec", "PROGRAM", "to use in place of ssh",
     [](Choices& c, Values v) { c.options().method.ssh = launch::shell_quote(v[0]); }},
    {"h help", "", "print this", [](Choices& c, Values) { c.line.answer = mpiexec_help(); }},
    {"V version info", "", "name the release",
     [](Choices& c, Values) { c.line.answer = fmt::format("mpiexec (Belay) {}\n", version()); }},

    {.help = "Ignored, since Belay behaves so anyway or has no such part"},
    {"oversubscribe allow-run-as-root use-hwthread-cpus byslot bycore", "", "", no_effect},
    {"genvall envall disable-x q quiet v verbose", "", "", no_effect},
    {"noprefix disable-hostname-propagation pmi-port", "", "", no_effect},
    {"prefix iface demux topolib rmk localhost", "VALUE", "", no_effect},
};
// clang-format on

std::string help_on(const MpiexecOption& option) {
  constexpr std::size_t kColumn = 28;
  if (option.names.empty()) return fmt::format("\n{}:\n", option.help);
  std::string usage;
  for (const std::string_view name : split(option.names, " ")) {
    usage += fmt::format("{}-{}", usage.empty() ? "  " : ",", name);
  }
  if (!option.values.empty()) usage += fmt::format(" {}", option.values);
  if (option.help.empty()) return usage + "\n";
  if (usage.size() >= kColumn) return fmt::format("{}\n{:{}}{}\n", usage, "", kColumn, option.help);
  return fmt::format("{:{}}{}\n", usage, kColumn, option.help);
}

std::string mpiexec_help() {
  std::string text =
      "Usage: mpiexec [OPTIONS] PROGRAM [ARGS...] [: [OPTIONS] PROGRAM [ARGS...]]...\n\n"
      "Runs an MPI job under Belay. Options are spelled as for Hydra or for Open MPI, with one dash or two.\n"
      "Those of `belay run`, such as --dir, --every, --resume and --mpi, work here too.\n";
  for (const MpiexecOption& option : kMpiexecOptions) text += help_on(option);
  return text;
}

bool has_name(std::string_view names, std::string_view name) {
  const std::vector<std::string_view> all = split(names, " ");
  return std::find(all.begin(), all.end(), name) != all.end();
}

}  // namespace

std::size_t apply_mpiexec_option(MpiexecChoices& choices, const std::vector<std::string>& words, std::size_t at) {
  const std::string& word = words[at++];
  const std::size_t equals = word.find('=');
  const std::string name = word.substr(0, equals).substr(word.starts_with("--") ? 2 : 1);
  std::vector<std::string> values;
  if (equals != word.npos) values.push_back(word.substr(equals + 1));

  const auto* option = std::find_if(std::begin(kMpiexecOptions), std::end(kMpiexecOptions),
                                    [&](const MpiexecOption& row) { return has_name(row.names, name); });
  const bool ours = option != std::end(kMpiexecOptions);
  const std::optional<std::size_t> known = ours ? split(option->values, " ").size() : values_of_run_option("--" + name);
  if (!known) fail("mpiexec has no option {}; `mpiexec --help` lists what Belay supports", word);
  const std::size_t wanted = *known;
  // Hydra also takes `-genv NAME=VALUE`.
  if (name.ends_with("env") && values.empty() && at < words.size() && words[at].find('=') != word.npos) {
    const std::string& setting = words[at++];
    values = {setting.substr(0, setting.find('=')), setting.substr(setting.find('=') + 1)};
  }
  while (values.size() < wanted && at < words.size()) values.push_back(words[at++]);
  if (values.size() != wanted) fail("{} takes {} value{}", word.substr(0, equals), wanted, wanted == 1 ? "" : "s");

  if (!ours) {
    choices.line.belay_options.push_back("--" + name);
    if (wanted > 0) choices.line.belay_options.push_back(values[0]);
    return at;
  }
  try {
    option->apply(choices, values);
  } catch (const Failure& failure) {
    fail("{}: {}", word.substr(0, equals), failure.what());
  }
  return at;
}

}  // namespace belay::cli
