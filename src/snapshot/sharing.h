// What this process shares with others on its host, behind MPI's back. The kernel does not say who else holds a file,
// so this looks through all the processes that the user may examine; but only if this one holds anything that matters.
//
// `ignored` is memory that is not the application's.
#pragma once

#include <span>
#include <vector>

#include "snapshot/descriptors/resource.h"

namespace belay::snapshot {

std::vector<Mapping> own_shared_mappings(std::span<const Range> ignored);

// A restore gives each process its own copy of a file or of memory that has no name. So this throws a Failure if
// another process can change one that this process has mapped, or has open for reading among `unlinked_files`.
void refuse_nameless_sharing(std::span<const OpenFile> unlinked_files, std::span<const Range> ignored);

// Whether another process maps a named file that this one writes through a mapping. On two hosts they would not see
// each other's stores.
bool shares_a_mapped_file(Range ignored);

}  // namespace belay::snapshot
