// What people type, and what other programs say in lines of text.
#include <algorithm>
#include <cstdlib>
#include <utility>

#include "base/split.h"
#include "cli/command.h"
#include "cli/mpiexec/line.h"
#include "cli/values.h"
#include "fuzz/fuzz.h"
#include "runtime/launch/hosts/slurm.h"
#include "runtime/launch/notes.h"
#include "runtime/launch/system/text.h"
#include "runtime/pmi/pmi1.h"
#include "snapshot/proc/proc.h"

namespace belay::fuzz {
namespace {

using Hosts = std::vector<launch::Host>;

// A few bytes may rightly name a million hosts, which would take the fuzzer's whole time. A range past the limit is
// let through, since its refusal must be quick.
bool names_many_hosts(std::string_view input) {
  std::string text(input);
  std::erase_if(text, [](char c) { return std::string_view(" \t\f\v").find(c) != std::string_view::npos; });
  double names = 1;
  for (const std::string_view group : split(text, "[")) {
    double numbers = 0;
    for (const std::string_view range : split(group.substr(0, group.find(']')), ",")) {
      char* end = nullptr;
      const double low = static_cast<double>(std::strtol(range.data(), &end, 10));
      const double width = *end == '-' ? static_cast<double>(std::strtol(end + 1, nullptr, 10)) - low : 0;
      numbers += width > 0 && width < launch::kMostHosts ? width + 1 : 1;
    }
    names *= std::max(numbers, 1.0);
  }
  return names > 2000;
}

// No name may mean anything to ssh or a shell, and the hosts must survive being written as a hostfile.
void check_hosts(const Hosts& hosts) {
  BELAY_ASSERT(!hosts.empty());
  std::string file;
  for (const launch::Host& host : hosts) {
    for (const std::string& name : {host.name, host.user}) {
      BELAY_ASSERT(!name.starts_with('-') && name.find_first_of(" \t\r\n'\"`$;&|<>()\\*?[]#@=,/") == name.npos);
    }
    BELAY_ASSERT(!host.name.empty() && host.slots > 0 && host.port >= 0 && host.port < 65536);
    file += host.name.find(':') == host.name.npos ? host.name : "[" + host.name + "]";
    file += fmt::format(":{}", host.slots);
    if (host.port != 0) file += fmt::format(" port={}", host.port);
    if (!host.user.empty()) file += " user=" + host.user;
    file += "\r\n";
  }
  BELAY_ASSERT(must([&] { return launch::parse_hostfile(file, "rewritten"); }) == hosts);
}

const Target kHostfile(
    "hostfile",
    [](std::string_view input) {
      if (!names_many_hosts(input)) check_hosts(launch::parse_hostfile(input, "hostfile"));
    },
    [] {
      return Seeds{"a:2\nb slots=4 max_slots=8 # note\r\n\r\nme@c port=22 binding=x\n",
                   "\xEF\xBB\xBFn[01-04,7]\tcpu = 2\n", "[fd00::2]:4\nfd00::1 user=me ifhn=x\na 3\nA\n"};
    });

const Target kHostList(
    "host_list",
    [](std::string_view input) {
      if (!names_many_hosts(input)) check_hosts(launch::parse_host_list(input));
    },
    [] {
      return Seeds{"a:2,b,node[01-04]:8", "me@r[1-2]n[1,3] , [fd00::2]:4,fd00::1"};
    });

// The nodes, and on a second line the counts of tasks.
void parse_slurm(std::string_view input) {
  if (names_many_hosts(input)) return;
  const std::string_view nodes = input.substr(0, input.find('\n'));
  const Hosts hosts = launch::parse_slurm_hosts(nodes, input.substr(std::min(nodes.size() + 1, input.size())));
  BELAY_ASSERT(hosts.size() == launch::expand_names(nodes).size());
  for (const launch::Host& host : hosts) BELAY_ASSERT(host.slots > 0);
}

const Target kSlurm("slurm_hosts", parse_slurm, [] { return Seeds{"n[1-3],big\n2(x3),8", "c[0-1]-[08-10]"}; });

const Target kDuration(
    "duration",
    [](std::string_view input) {
      const std::int64_t time = cli::parse_milliseconds(std::string(input));
      BELAY_ASSERT(time > 0 && must([&] { return cli::parse_milliseconds(fmt::format("{}ms", time)); }) == time);
    },
    [] { return Seeds{"500ms", "1h30m", "1.5 min", "2d", "1y", "30", "01:30:00", "2-00:00:00", "5:00"}; });

const Target kSize(
    "size",
    [](std::string_view input) {
      const std::uint64_t bytes = cli::parse_bytes(std::string(input));
      BELAY_ASSERT(bytes > 0 && must([&] { return cli::parse_bytes(std::to_string(bytes)); }) == bytes);
    },
    [] {
      return Seeds{"64M", "1.5GiB", "2kb", "4096"};
    });

// A file of programs may hold any option. Without a slash, none can name a file outside the working directory.
void parse_mpiexec(std::string_view input) {
  std::string unquoted(input);
  std::erase_if(unquoted, [](char c) { return c == '\'' || c == '"'; });
  if (input.find('/') != input.npos || names_many_hosts(unquoted)) return;
  const cli::MpiexecLine line = cli::parse_mpiexec_line({"-configfile", write_file("programs", input)});
  const runtime::Site& site = line.request.site;
  for (const runtime::Program& program : line.request.job.programs) BELAY_ASSERT(!program.arguments.empty());
  for (const int host : site.placement) BELAY_ASSERT(host >= 0 && host < std::ssize(site.hosts));
  BELAY_ASSERT(site.placement.size() <= launch::kMostRanks);
}

const Target kMpiexec("mpiexec", parse_mpiexec, [] {
  return Seeds{"-n 2 -host a:2,b -env A 'b c' solver x # note\r\n-np 3 -host c -envnone other\n",
               "-map-by ppr:2:node -bind-to core:2 -genv A=1 -x B -mca routed_radix 4 -l -timeout 5 solver",
               "-hosts a,b -bynode -ppn 2 --every=1m -outfile-pattern out.%r.%h -stdin none -genvlist A,B -- solver"};
});

// Each line is a request, after one byte that says which of two ranks makes it.
void parse_pmi(std::string_view input) {
  std::vector<std::string> news;
  const auto reply = [](int, const std::string& line) {
    BELAY_ASSERT(line.starts_with("cmd=") && line.find('\n') == line.size() - 1);
  };
  runtime::pmi::Pmi1 server("job", {0, 0, 1}, 0,
                            {reply, [](int) {}, [&](std::string put) { news = {std::move(put)}; }});
  for (const std::string_view line : split(input, "\n")) {
    server.on_input(line[0] & 1, std::string(line.substr(1)) + "\n");
    if (!news.empty()) server.leave_barrier(std::exchange(news, {}));
  }
}

const Target kPmi("pmi", parse_pmi, [] {
  return Seeds{"0cmd=init pmi_version=1 pmi_subversion=1\n0cmd=get_maxes\n0cmd=get_appnum\n1cmd=get_my_kvsname\n",
               "0cmd=put kvsname=job key=k value=a b\n0cmd=barrier_in\n1cmd=barrier_in\n1cmd=get kvsname=job key=k\n",
               "1cmd=get key=PMI_process_mapping\n1cmd=get_universe_size\n1cmd=finalize\n0cmd=abort exitcode=1\n"};
});

const Target kTicket(
    "ticket",
    [](std::string_view input) {
      const std::string line = launch::write_ticket(launch::read_ticket(input));
      BELAY_ASSERT(launch::write_ticket(must([&] { return launch::read_ticket(line); })) == line);
    },
    [] {
      return Seeds{launch::write_ticket({.daemon = 3, .contact = {{"a", {"10.0.0.1"}, 4711, "stack"}, "00ff"}})};
    });

const Target kMappings(
    "proc_maps", [](std::string_view input) { snapshot::parse_mappings(input); },
    [] {
      const auto start_of = [](const char* name) {
        const std::string text = snapshot::read_text(snapshot::own_proc(name));
        return text.substr(0, text.rfind('\n', 1500) + 1);
      };
      return Seeds{start_of("maps"), start_of("smaps")};
    });

}  // namespace
}  // namespace belay::fuzz

// The real table would bring CLI11 along, which takes as long to compile as all the parsers.
std::optional<std::size_t> belay::cli::values_of_run_option(const std::string& name) {
  if (name == "--resume") return 0;
  return name == "--every" ? std::optional<std::size_t>(1) : std::nullopt;
}
