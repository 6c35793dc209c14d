#include "rank/host_memory.h"

#include <algorithm>
#include <atomic>
#include <climits>

#include "base/error.h"
#include "rank/mapping.h"
#include "snapshot/sharing.h"

namespace belay::rank {
namespace {

constexpr std::string_view kHostMemory = "/dev/shm/";

// Many Python programs hold a semaphore that they have made and removed at once. A restore turns whatever has no name
// into a file of O_TMPFILE, having made sure at the checkpoint that nobody shares it.
bool is_surely_private(const snapshot::Mapping& mapping) {
  const std::string_view name = std::string_view(mapping.path).substr(kHostMemory.size());
  return !mapping.has_name() && (name.starts_with("sem.") || name.starts_with('#'));
}

}  // namespace

bool may_share_host_memory(snapshot::Range ignored) {
  return std::ranges::any_of(snapshot::own_shared_mappings(ignored), [](const snapshot::Mapping& mapping) {
    return mapping.path.starts_with(kHostMemory) && !is_surely_private(mapping);
  });
}

void claim_host_memory(const Daemon& daemon, std::uint64_t epoch, int old_host, snapshot::Range ignored) {
  for (const snapshot::Mapping& mapping : snapshot::own_shared_mappings(ignored)) {
    if (!mapping.path.starts_with(kHostMemory) || !mapping.has_name() || !mapping.is_writable()) continue;
    const Mapping claim(daemon.share_memory(fmt::format("claim-{}-{}", epoch, mapping.path), sizeof(int), INT_MAX));
    const int own = old_host + 1;
    int first = 0;
    if (std::atomic_ref(*reinterpret_cast<int*>(claim.data())).compare_exchange_strong(first, own)) continue;
    if (first != own) {
      fail("ranks from two hosts each had their own {}, and would now share it; restart on as many hosts as before",
           mapping.path);
    }
  }
}

}  // namespace belay::rank
