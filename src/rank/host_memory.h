// Memory that the program itself shares through /dev/shm. Its names are each host's own, and no undo log covers it.
#pragma once

#include <cstdint>

#include "rank/daemon.h"
#include "snapshot/range.h"

namespace belay::rank {

// Whether another rank may have it too. That rank may be dead, so this cannot be looked up.
bool may_share_host_memory(snapshot::Range ignored);

// At each attachment but the first. `old_host` stands for the host that this rank was on before. Throws a Failure if
// ranks from two hosts have come together, and now write to one file where each had its own.
void claim_host_memory(const Daemon& daemon, std::uint64_t epoch, int old_host, snapshot::Range ignored);

}  // namespace belay::rank
