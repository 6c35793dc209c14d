#include "runtime/launch/remote.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>

#include "base/error.h"
#include "base/split.h"
#include "runtime/launch/hosts/host_check.h"
#include "runtime/launch/hosts/slurm.h"
#include "runtime/launch/net/network.h"
#include "runtime/launch/notes.h"
#include "runtime/launch/system/text.h"

namespace belay::launch {
namespace {

// A wrapper gets the host and the command alone, since it may not know ssh's options.
bool is_openssh(const std::string& command) {
  const std::vector<std::string_view> words = split(command, " \t");
  return words.empty() || words[0] == "ssh" || words[0] == "/usr/bin/ssh";
}

// A shell line that passes its arguments on.
std::string ssh_line(const Method& method) {
  std::string line = method.ssh.empty() ? "ssh" : method.ssh;
  if (!is_openssh(method.ssh)) return line + " \"$@\"";
  // ssh gives up first, because it can say why. Of two values for an option it takes the first, which is the user's.
  return fmt::format("exec {} -x -T -o BatchMode=yes -o ConnectTimeout={} \"$@\"", line,
                     std::max(1, method.timeout_ms / 2000));
}

// Returns a path by which this user's processes can read it.
std::string add_file(GroupStart& start, std::string_view content) {
  const Fd& file = start.files.emplace_back(memfd_create("belay-launch", MFD_CLOEXEC));
  if (!file) fail_errno("cannot make a file in memory");
  write_all(file.get(), content, "a file in memory");
  return fmt::format("/proc/{}/fd/{}", getpid(), file.get());
}

void add_ticket(GroupStart& start, const Plan& plan, Ticket::Way way) {
  std::string line = write_ticket({.way = way, .contact = plan.coordinator, .timeout_ms = plan.method.timeout_ms});
  line.pop_back();
  set_variable(start.command.environment, fmt::format("{}={}", kTicketVariable, line));
}

std::string find_hydra(const Plan& plan) {
  for (const char* name : {"mpiexec.hydra", "mpiexec.mpich"}) {
    try {
      return find_program(name, plan.directory, own_environment());
    } catch (const Failure&) {
      continue;
    }
  }
  fail("--launcher hydra needs mpiexec.hydra, which is not in PATH; install MPICH, or use --launcher ssh");
}

}  // namespace

Engine choose_engine(const Method& method, const Tree& tree) {
  const std::string name = lower_case(method.launcher);
  if (name == "ssh") return Engine::kSsh;
  if (name == "hydra") return Engine::kHydra;
  if (name == "slurm") {
    if (!inside_slurm()) fail("--launcher slurm needs an allocation; run this command under sbatch or salloc");
    return Engine::kSlurm;
  }
  if (!name.empty()) fail("there is no launcher '{}'; choose ssh, slurm or hydra", method.launcher);
  const bool only_here = tree.nodes().size() == 1 && is_this_host(tree.nodes()[0].host.name);
  return inside_slurm() && method.ssh.empty() && !only_here ? Engine::kSlurm : Engine::kSsh;
}

Command ssh_command(const Plan& plan, const Host& host, const std::vector<std::string>& words) {
  Command command{.words = {"/bin/sh", "-c", ssh_line(plan.method), "sh"}, .directory = plan.directory};
  if (!plan.search_path.empty()) set_variable(command.environment, "PATH=" + plan.search_path);
  if (host.port != 0) command.words.insert(command.words.end(), {"-p", std::to_string(host.port)});
  command.words.push_back(host.user.empty() ? host.name : host.user + "@" + host.name);
  std::string& remote = command.words.emplace_back("exec");
  for (const std::string& word : words) remote += " " + shell_quote(word);
  return command;
}

GroupStart start_by_slurm(const Plan& plan) {
  GroupStart start;
  std::string names;
  for (const Tree::Node& node : plan.tree.nodes()) names += node.host.name + "\n";
  const std::string count = std::to_string(plan.tree.nodes().size());
  // The step must have all of each node's share, and outlive the loss of a node or of a daemon.
  start.command.words = {"srun",
                         "--nodes=" + count,
                         "--ntasks=" + count,
                         "--ntasks-per-node=1",
                         "--nodelist=" + add_file(start, names),
                         "--distribution=block",
                         "--overlap",
                         "--cpu-bind=none",
                         "--mpi=none",
                         "--no-kill",
                         "--kill-on-bad-exit=0",
                         "--wait=0",
                         "--export=ALL",
                         "--input=none",
                         "--chdir=/",
                         "--job-name=belay",
                         plan.belay,
                         "daemon"};
  // These describe the ranks, or an enclosing step, and would confine a daemon to one rank's share.
  std::erase_if(start.command.environment, [](const std::string& entry) {
    constexpr std::string_view kPrefixes[] = {
        "SRUN_CPUS_PER_TASK=", "SLURM_CPUS_PER_TASK=", "SLURM_TRES_PER_TASK=", "SLURM_CPU_BIND",
        "SLURM_EXACT=",        "SLURM_HOSTFILE=",      "SLURM_LABELIO="};
    return std::any_of(std::begin(kPrefixes), std::end(kPrefixes),
                       [&](auto prefix) { return entry.starts_with(prefix); });
  });
  add_ticket(start, plan, Ticket::Way::kCheckInBySlurmNode);
  return start;
}

GroupStart start_by_hydra(const Plan& plan) {
  GroupStart start;
  std::string lines;
  for (const Tree::Node& node : plan.tree.nodes()) {
    lines += node.host.name + (node.host.user.empty() ? ":1\n" : ":1 user=" + node.host.user + "\n");
  }
  std::vector<std::string>& words = start.command.words;
  words = {find_hydra(plan), "-f", add_file(start, lines), "-disable-auto-cleanup", "-genvall", "-wdir", "/"};
  if (!plan.method.ssh.empty()) {
    // Hydra takes one program, and adds no options of its own when told that it is rsh.
    words.insert(words.end(),
                 {"-launcher", "rsh", "-launcher-exec", add_file(start, "#!/bin/sh\n" + ssh_line(plan.method) + "\n")});
  }
  words.insert(words.end(), {"-n", std::to_string(plan.tree.nodes().size()), plan.belay, "daemon"});
  add_ticket(start, plan, Ticket::Way::kCheckInByHydraRank);
  return start;
}

std::vector<std::string_view> words_of_complaints(std::string_view output) {
  std::vector<std::string_view> words;
  for (const std::string_view line : split(output, "\r\n")) {
    const bool by_srun = line.starts_with("srun: error: ") && line.find(": task ") != line.npos;
    const bool by_others =
        line.starts_with("belay: ") || line.starts_with("ssh: ") || line.find("execvp error") != line.npos;
    if (!by_srun && !by_others) continue;
    for (const std::string_view word : split(line, " :@[],;")) words.push_back(word);
  }
  return words;
}

Diagnosis diagnose(Engine engine, const Plan& plan, const std::string& host, std::optional<int> status,
                   const std::string& output) {
  if (std::optional<std::string> complaint = last_complaint(output)) return {true, std::move(*complaint), ""};
  const std::string said = last_words(output);
  if (status.value_or(0) != 0 && output.find(plan.belay) != std::string::npos) {
    return {true, said, fmt::format("install Belay as {} on every host, or on a shared file system", plan.belay)};
  }
  const char* tool = engine == Engine::kSsh ? "ssh" : engine == Engine::kSlurm ? "srun" : "Hydra";
  Diagnosis diagnosis;
  if (status) {
    diagnosis.cause = said.empty() ? fmt::format("{} ended with status {}", tool, *status) : said;
  } else {
    diagnosis.cause = fmt::format("it did not report within {:g} s", plan.method.timeout_ms / 1000.0);
    if (!said.empty()) diagnosis.cause += fmt::format(" ({})", said);
  }
  if (engine == Engine::kSlurm) {
    diagnosis.remedy = fmt::format("check that `srun -N 1 -w {} true` works in this allocation", host);
  } else {
    diagnosis.remedy = fmt::format("check that `{} {} true` works without asking anything",
                                   plan.method.ssh.empty() ? "ssh" : plan.method.ssh, host);
  }
  if (!status) diagnosis.remedy += ", or raise --start-timeout";
  return diagnosis;
}

}  // namespace belay::launch
