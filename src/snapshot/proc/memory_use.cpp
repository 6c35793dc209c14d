#include "snapshot/proc/memory_use.h"

#include <algorithm>

#include "base/error.h"
#include "snapshot/proc/proc.h"

namespace belay::snapshot {
namespace {

// The room under one control group's limit. The page cache that it holds can be reclaimed.
std::uint64_t room_in_group(const std::string& folder, bool version_2) {
  const auto read = [&](const char* name) { return try_read_text(folder + "/memory." + name); };
  std::uint64_t limit = Scanner(read(version_2 ? "max" : "limit_in_bytes")).number();
  if (const std::uint64_t high = version_2 ? Scanner(read("high")).number() : 0) {
    limit = limit == 0 ? high : std::min(limit, high);
  }
  if (limit == 0) return UINT64_MAX;
  const std::string statistics = read("stat");
  const auto cache = [&](const char* kind) {
    return Scanner(statistics).after(fmt::format("\n{}{}_file ", version_2 ? "" : "total_", kind)).number();
  };
  const std::uint64_t used = Scanner(read(version_2 ? "current" : "usage_in_bytes")).number();
  return limit - std::min(limit, used - std::min(used, cache("active") + cache("inactive")));
}

}  // namespace

std::uint64_t private_memory() { return Scanner(try_read_text(own_proc("status"))).after("\nRssAnon:").number() << 10; }

std::uint64_t available_memory() {
  std::uint64_t room = Scanner(try_read_text("/proc/meminfo")).after("MemAvailable:").number() << 10;
  const std::string groups = "\n" + try_read_text(own_proc("cgroup"));
  Scanner version_1 = Scanner(groups).after(":memory:");
  const bool version_2 = !version_1;
  const std::string root = version_2 ? "/sys/fs/cgroup" : "/sys/fs/cgroup/memory";
  std::string group(version_2 ? Scanner(groups).after("\n0::").line() : version_1.line());
  for (;; group.resize(group.rfind('/'))) {
    room = std::min(room, room_in_group(root + group, version_2));
    if (group.find('/') == std::string::npos) return room;
  }
}

}  // namespace belay::snapshot
