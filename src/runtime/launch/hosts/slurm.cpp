#include "runtime/launch/hosts/slurm.h"

#include <algorithm>
#include <cstdlib>
#include <ctime>

#include "base/error.h"
#include "base/split.h"
#include "runtime/launch/system/process.h"
#include "runtime/launch/system/text.h"

namespace belay::launch {
namespace {

// "[DAYS-][HOURS:]MINUTES:SECONDS", or a word such as UNLIMITED.
std::optional<std::chrono::seconds> parse_slurm_time(std::string_view text) {
  const std::vector<std::string_view> parts = split(text, "-:");
  constexpr long kSecondsPer[] = {1, 60, 3600, 86400};
  if (parts.size() < 2 || parts.size() > std::size(kSecondsPer)) return std::nullopt;
  long seconds = 0;
  for (std::size_t i = 0; i < parts.size(); ++i) {
    const std::optional<int> number = whole_number(parts[parts.size() - 1 - i]);
    if (!number) return std::nullopt;
    seconds += *number * kSecondsPer[i];
  }
  return std::chrono::seconds(seconds);
}

}  // namespace

bool inside_slurm() { return !variable("SLURM_JOB_ID").empty() && !variable("SLURM_JOB_NODELIST").empty(); }

std::vector<Host> slurm_hosts() {
  // Within a step, as in the shell of `srun --pty`, the counts of tasks describe that step and not the allocation.
  const std::string nodes = variable("SLURM_JOB_NODELIST");
  const std::string step_nodes = variable("SLURM_STEP_NODELIST");
  std::string counts = variable("SLURM_TASKS_PER_NODE");
  if (counts.empty() || (!step_nodes.empty() && step_nodes != nodes)) counts = variable("SLURM_JOB_CPUS_PER_NODE");
  return parse_slurm_hosts(nodes, counts);
}

std::vector<Host> parse_slurm_hosts(std::string_view nodes, std::string_view tasks) {
  std::vector<Host> hosts;
  for (std::string& name : expand_names(nodes)) hosts.push_back({.name = std::move(name)});
  if (hosts.empty()) fail("Slurm's list of nodes is empty; name the hosts with --hostfile");
  if (tasks.empty()) return hosts;

  const auto mismatch = [&] {
    fail("Slurm's counts of tasks, '{}', do not fit its nodes, '{}'; name the hosts with --hostfile", last_words(tasks),
         last_words(nodes));
  };
  std::size_t next = 0;
  for (const std::string_view run : split(tasks, ",")) {
    const std::vector<std::string_view> numbers = split(run, "(x)");
    if (numbers.empty() || numbers.size() > 2) mismatch();
    const int slots = whole_number(numbers[0]).value_or(0);
    const std::size_t repeats = numbers.size() == 2 ? whole_number(numbers[1]).value_or(0) : 1;
    if (slots == 0 || repeats == 0 || repeats > hosts.size() - next) mismatch();
    for (std::size_t i = 0; i < repeats; ++i) hosts[next++].slots = slots;
  }
  if (next != hosts.size()) mismatch();
  return hosts;
}

std::optional<std::chrono::seconds> slurm_time_left() {
  if (!inside_slurm()) return std::nullopt;
  // Slurm 23.02 and later give the end, which spares the controller a query.
  if (const long end = std::atol(variable("SLURM_JOB_END_TIME").c_str()); end > 0) {
    return std::chrono::seconds(std::max(0L, end - std::time(nullptr)));
  }
  // The id of an array's first task also selects all its other tasks.
  const std::string job = variable("SLURM_JOB_ID");
  const Finished query =
      run_to_end({.words = {"squeue", "--noheader", "--jobs=" + job, "--format=%A %L"}}, std::chrono::seconds(10));
  for (const std::string_view line : split(query.output, "\n")) {
    const std::vector<std::string_view> columns = split(line, " ");
    if (columns.size() == 2 && columns[0] == job) return parse_slurm_time(columns[1]);
  }
  return std::nullopt;
}

}  // namespace belay::launch
