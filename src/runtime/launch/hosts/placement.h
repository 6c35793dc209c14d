// Which rank runs on which host. A placement holds, for each rank, an index into the list of hosts. A listed host that
// gets no rank is a spare.
#pragma once

#include <vector>

#include "runtime/launch/hosts/hosts.h"

namespace belay::launch {

using Placement = std::vector<int>;

// Sets of ranks that must each share a host. They may overlap.
using Together = std::vector<std::vector<int>>;

// The number of ranks of a job that names none. `per_host`, unless 0, stands in for every host's slots.
int total_slots(const std::vector<Host>& hosts, int per_host = 0);

// These throw a Failure past kMostRanks, and past kMostRanksOnHost.
void check_rank_count(long ranks);
void check_crowding(const std::vector<Host>& hosts, const Placement& placement);

// Fills each host's slots in turn, and wraps round while ranks are left.
Placement place(const std::vector<Host>& hosts, int ranks, int per_host = 0, const Together& together = {});

// Moves the ranks of the hosts in `lost`, which lists all that were ever lost. A host's ranks stay together: they go to
// a spare, or else to the least crowded survivor. Throws a Failure when no host is left.
Placement replace_hosts(const std::vector<Host>& hosts, Placement placement, const std::vector<int>& lost);

}  // namespace belay::launch
