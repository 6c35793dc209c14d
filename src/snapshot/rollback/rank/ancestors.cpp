#include "snapshot/rollback/rank/ancestors.h"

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

bool is_follower(long process) {
  return Scanner(try_read_text(fmt::format("/proc/{}/comm", process))).line() == kFollowerName;
}

long parent_of(long process) {
  const std::string status = try_read_text(fmt::format("/proc/{}/status", process));
  return static_cast<long>(Scanner(status).after("\nPPid:").number());
}

}  // namespace

std::optional<std::string> find_interval(bool may_be_own) {
  for (long process = may_be_own ? real_pid() : arch::syscall(SYS_getppid); process > 1; process = parent_of(process)) {
    if (is_follower(process)) return std::nullopt;
    if (std::optional<std::string> interval = interval_of(process)) return interval;
    if (process != real_pid() && !belongs_to_a_rank(process)) break;
  }
  // What a shell has put in the background soon has no parent, but it stays in the group that its rank leads.
  const long leader = arch::syscall(SYS_getpgid, 0);
  return leader != real_pid() && belongs_to_a_rank(leader) ? interval_of(leader) : std::nullopt;
}

}  // namespace belay::snapshot::rollback
