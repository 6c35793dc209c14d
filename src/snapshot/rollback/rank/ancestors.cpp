#include "snapshot/rollback/rank/ancestors.h"

#include "control/rank_messages.h"
#include "snapshot/identity.h"
#include "snapshot/proc/proc.h"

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

long parent_of(long process) {
  const std::string status = try_read_text(fmt::format("/proc/{}/status", process));
  return static_cast<long>(Scanner(status).after("\nPPid:").number());
}

}  // namespace

std::unique_ptr<Recorder> join_ancestors_interval() {
  for (long process = arch::syscall(SYS_getppid); process > 1; process = parent_of(process)) {
    if (const std::optional<std::string> interval = interval_of(process)) {
      const std::string undo = parent_path(*interval);
      const std::string name = fmt::format("{}-{}-{}", kMainLog, real_pid(), take_stamp(undo));
      return std::make_unique<Recorder>(*interval, -1, name, Context::of_job(parent_path(undo)));
    }
    if (!belongs_to_a_rank(process)) break;
  }
  return nullptr;
}

}  // namespace belay::snapshot::rollback
