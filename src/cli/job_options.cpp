// The options of `run`, `restart` and `launch`: one row each.
#include <algorithm>

#include "base/error.h"
#include "base/path.h"
#include "base/split.h"
#include "cli/command.h"
#include "control/rank_messages.h"
#include "runtime/launch/system/text.h"

namespace belay::cli {
namespace {

using runtime::Binding;
using runtime::Options;
using runtime::Recovery;
using Text = const std::string&;

template <class Value>
Value one_of(Text text, std::initializer_list<std::pair<const char*, Value>> choices) {
  std::string names;
  for (const auto& [name, value] : choices) {
    if (launch::lower_case(text) == name) return value;
    names += fmt::format("{}{}", names.empty() ? "" : ", ", name);
  }
  fail("'{}' is not one of {}", text, names);
}

std::int64_t time_or_off(Text text) { return launch::lower_case(text) == "off" ? 0 : parse_milliseconds(text); }

unsigned debug_events(Text text) {
  unsigned events = 0;
  for (const std::string_view name : split(text, ", ")) {
    events |= one_of<unsigned>(std::string(name), {{"crash", control::kOnCrash},
                                                   {"error", control::kOnError},
                                                   {"abort", control::kOnAbort},
                                                   {"hang", control::kOnHang},
                                                   {"off", 0}});
  }
  return events;
}

struct JobOption {
  const char* group;
  const char* names;
  const char* value;  // null for a flag
  const char* help;
  void (*set)(Options&, Text);
};

constexpr JobOption kJobOptions[] = {
    {"Checkpoints", "--every", "TIME", "checkpoint periodically: 30s, 10m, 1h, 01:30:00, auto or off",
     [](Options& o, Text v) {
       o.every_ms = launch::lower_case(v) == "auto" ? runtime::kAutomaticInterval : time_or_off(v);
     }},
    {"Checkpoints", "--mtbf", "TIME", "one host's mean time between failures, for --every auto (1y)",
     [](Options& o, Text v) { o.host_mtbf_ms = parse_milliseconds(v); }},
    {"Checkpoints", "--keep", "N", "how many checkpoints to keep (2)",
     [](Options& o, Text v) { o.keep = static_cast<int>(parse_number(v, 1, 1'000'000)); }},
    {"Checkpoints", "--stop-after", "TIME", "checkpoint and stop so as to be done by then, or off",
     [](Options& o, Text v) { o.stop_after_ms = time_or_off(v); }},
    {"Checkpoints", "--recovery", "job|node|rank|off", "what rolls back when a rank or host is lost (job)",
     [](Options& o, Text v) {
       o.recovery = one_of<Recovery>(
           v, {{"job", Recovery::kJob}, {"node", Recovery::kNode}, {"rank", Recovery::kRank}, {"off", Recovery::kOff}});
     }},
    {"Checkpoints", "--log-limit", "SIZE", "how much of its messages each rank logs for local recovery (256M up)",
     [](Options& o, Text v) { o.log_limit = parse_bytes(v); }},
    {"Checkpoints", "--local-dir", "DIR", "a fast folder on each host, to which images go first",
     [](Options& o, Text v) { o.local_folder = v.starts_with('/') ? v : absolute_path(v); }},
    {"Checkpoints", "--exclude", "PATH", "a file, folder or pattern that does not roll back; may be repeated",
     [](Options& o, Text v) {
       if (std::count(o.exclude.begin(), o.exclude.end(), v) == 0) o.exclude.push_back(v);
     }},
    {"Checkpoints", "--checkpointer", "builtin|criu", "what saves the ranks (builtin)",
     [](Options& o, Text v) {
       o.criu = one_of<bool>(v, {{"builtin", false}, {"criu", true}});
     }},
    {"Network", "--mpi", "LIB", "auto, mpich, openmpi, or the path of a library or its prefix",
     [](Options& o, Text v) {
       o.mpi = parse_library(v);
       o.shm = false;
     }},
    {"Network", "--shm", nullptr, "keep traffic within a host on the built-in transport",
     [](Options& o, Text) { o.shm = true; }},
    {"Hosts", "--hostfile", "FILE", "hosts and their slots, in Hydra's or Open MPI's syntax",
     [](Options& o, Text v) { o.hostfile = absolute_path(v); }},
    {"Hosts", "--hosts", "A,B", "hosts, as a:2,b,node[01-04]", [](Options& o, Text v) { o.hosts = v; }},
    {"Hosts", "--per-host", "N", "ranks for each host, in place of its slots",
     [](Options& o, Text v) { o.per_host = static_cast<int>(parse_number(v, 1, runtime::kMostRanks)); }},
    {"Hosts", "--launcher", "ssh|slurm|hydra", "what starts the daemons; by default Slurm in an allocation, else ssh",
     [](Options& o, Text v) {
       o.method.launcher = one_of<const char*>(v, {{"ssh", "ssh"}, {"slurm", "slurm"}, {"hydra", "hydra"}});
     }},
    {"Hosts", "--ssh", "COMMAND", "a shell command to use in place of ssh",
     [](Options& o, Text v) { o.method.ssh = v; }},
    {"Hosts", "--fanout", "K", "how many daemons each daemon starts (32)",
     [](Options& o, Text v) { o.method.fanout = static_cast<int>(parse_number(v, 1, launch::kMostHosts)); }},
    {"Hosts", "--start-timeout", "TIME", "for a daemon to report (30s)",
     [](Options& o, Text v) {
       o.method.timeout_ms = static_cast<int>(std::min<std::int64_t>(parse_milliseconds(v), 1 << 29));
     }},
    {"Hosts", "--host-timeout", "TIME", "after which a silent host is lost (10s)",
     [](Options& o, Text v) { o.host_timeout_ms = parse_milliseconds(v); }},
    {"Ranks", "--bind", "auto|none|hwthread|core|numa|socket", "the CPUs that each rank may use (auto)",
     [](Options& o, Text v) {
       o.binding = one_of<Binding>(v, {{"auto", Binding::kAuto},
                                       {"none", Binding::kNone},
                                       {"hwthread", Binding::kHardwareThread},
                                       {"core", Binding::kCore},
                                       {"numa", Binding::kNuma},
                                       {"socket", Binding::kSocket}});
     }},
    {"Ranks", "--tag-output", nullptr, "begin each line with its rank", [](Options& o, Text) { o.tag_output = true; }},
    {"Debugging", "--hold", "exec|init", "stop every rank there, until `belay release`",
     [](Options& o, Text v) {
       o.hold = one_of<runtime::Hold>(v, {{"exec", runtime::Hold::kExec}, {"init", runtime::Hold::kInit}});
     }},
    {"Debugging", "--debug-on", "crash|error|abort|hang|off",
     "hold a rank for a debugger at these events; join several with commas",
     [](Options& o, Text v) { o.debug_on = debug_events(v); }},
    {"Debugging", "--hold-all", nullptr, "hold the other ranks with it", [](Options& o, Text) { o.hold_all = true; }},
    {"Debugging", "--hold-limit", "TIME", "after which such a hold ends by itself (30m), or off",
     [](Options& o, Text v) { o.hold_limit_ms = time_or_off(v); }},
    {"Debugging", "--notify", "COMMAND", "a shell line to run at such a hold, with BELAY_DEBUG_* set",
     [](Options& o, Text v) { o.notify = v; }},
    {"Debugging", "--debugger", "COMMAND", "like --notify, but it gets the terminal, and the hold ends with it",
     [](Options& o, Text v) { o.debugger = v; }},
    {"Debugging", "--pmix-tools", nullptr, "let your PMIx tools attach, on a loopback port",
     [](Options& o, Text) { o.pmix_tools = true; }},
};

using Given = std::vector<std::pair<const JobOption*, std::string>>;

void apply_options(const Given& given, Options& options) {
  // Either option names all the hosts anew, unless both are given.
  const auto names_hosts = [](const auto& each) {
    return each.first->names == std::string_view("--hosts") || each.first->names == std::string_view("--hostfile");
  };
  if (std::any_of(given.begin(), given.end(), names_hosts)) {
    options.hosts = options.hostfile = "";
    options.per_host = 0;
  }
  for (const auto& [option, value] : given) {
    if (option->value) option->set(options, value);
  }
  // Flags last, since --mpi forgets an earlier --shm.
  for (const auto& [option, value] : given) {
    if (!option->value) option->set(options, value);
  }
}

runtime::Amend add_options_to(Command& command, Options* target) {
  auto given = std::make_shared<Given>();
  for (const JobOption& option : kJobOptions) {
    const auto set = [given, &option, target](Text value) {
      if (option.value && value.empty()) fail("the value is empty");
      Options unused;
      option.set(target ? *target : unused, value);
      given->emplace_back(&option, value);
    };
    command.group(option.group);
    option.value ? command.option(option.names, option.value, option.help, set)
                 : command.flag(option.names, option.help, [set] { set(""); });
  }
  command.group("Options");
  return [given](Options& options) { apply_options(*given, options); };
}

}  // namespace

std::optional<std::size_t> values_of_run_option(const std::string& name) {
  if (name == "--resume" || name == "--overwrite") return 0;
  if (name == "--dir") return 1;
  const auto* option = std::ranges::find(kJobOptions, name, &JobOption::names);
  return option == std::end(kJobOptions) ? std::nullopt : std::optional<std::size_t>(option->value ? 1 : 0);
}

runtime::Amend add_job_options(Command& command) { return add_options_to(command, nullptr); }

void add_run_options(Command& command, runtime::RunRequest& request) {
  command.text("--dir", "DIR", "the job's folder; with it, SIGTERM means checkpoint and stop", request.folder);
  command.flag("--resume", "restart if DIR holds a checkpoint, and else start", request.resume);
  command.flag("--overwrite", "start anew; DIR's checkpoints stay until a new one commits", request.overwrite);
  request.amend = add_options_to(command, &request.job.options);
}

}  // namespace belay::cli
