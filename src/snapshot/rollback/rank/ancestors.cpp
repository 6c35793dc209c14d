#include "snapshot/rollback/rank/ancestors.h"

#include <cstdlib>

#include "control/rank_messages.h"
#include "snapshot/identity.h"
#include "snapshot/proc/proc.h"
#include "snapshot/rollback/undo/log.h"
#include "snapshot/rollback/undo/programs.h"

namespace belay::snapshot::rollback {
namespace {

std::optional<std::string> interval_of(long process) {
  const std::string descriptors = fmt::format("/proc/{}/fd", process);
  for (const std::string& number : names_in(descriptors)) {
    std::string path = link_target(join(descriptors, number));
    const std::string_view name = std::string_view(path).substr(path.rfind('/') + 1);
    if (parent_path(path).ends_with(undo_path("")) && IntervalName::parse(name)) return path;
  }
  return std::nullopt;
}

// A rank's daemon is the first that has no rank in its environment.
bool belongs_to_a_rank(long process) {
  return try_read_text(fmt::format("/proc/{}/environ", process)).find(control::kRankVariable) != std::string::npos;
}

bool has_name(long process, std::string_view name) {
  return Scanner(try_read_text(fmt::format("/proc/{}/comm", process))).line() == name;
}

long parent_of(long process) {
  const std::string status = try_read_text(fmt::format("/proc/{}/status", process));
  return static_cast<long>(Scanner(status).after("\nPPid:").number());
}

bool descends_from(long process, long ancestor) {
  while (process > 1 && process != ancestor) process = parent_of(process);
  return process == ancestor;
}

// What a shell has put in the background soon has no parent. It then belongs to the keeper of its rank's daemon.
std::optional<std::string> interval_under_keeper(long keeper) {
  const char* const own_rank = std::getenv(control::kRankVariable);
  if (own_rank == nullptr) return std::nullopt;
  for (const int process : numbered_entries(File::open("/proc", O_RDONLY | O_DIRECTORY))) {
    if (!belongs_to_a_rank(process) || !descends_from(process, keeper)) continue;
    std::optional<std::string> interval = interval_of(process);
    if (interval && interval->starts_with(fmt::format("{}/{}.", parent_path(*interval), own_rank))) return interval;
  }
  return std::nullopt;
}

}  // namespace

std::optional<std::string> find_interval(bool may_be_own) {
  for (long process = may_be_own ? real_pid() : arch::syscall(SYS_getppid); process > 1; process = parent_of(process)) {
    if (has_name(process, kFollowerName)) return std::nullopt;
    if (std::optional<std::string> interval = interval_of(process)) return interval;
    if (process == real_pid() || belongs_to_a_rank(process)) continue;
    return has_name(process, control::kKeeperName) ? interval_under_keeper(process) : std::nullopt;
  }
  return std::nullopt;
}

}  // namespace belay::snapshot::rollback
