// What this process shares with others on its host, behind MPI's back. The kernel does not say who else holds a file,
// so this looks through all the processes that the user may examine; but only if this one holds anything that matters.
#pragma once

#include <span>
#include <vector>

#include "snapshot/descriptors/resource.h"

namespace belay::snapshot {

// But for those in `ignored`.
std::vector<Mapping> own_shared_mappings(Range ignored = {});

// A restore gives each process its own copy of a file or of memory that has no name. So this throws a Failure if
// another process can change one that is among this one's shared `mappings`, or that it reads among its
// `unlinked_files`.
void refuse_nameless_sharing(std::span<const Mapping> mappings, std::span<const OpenFile> unlinked_files);

// Whether another process maps a named file that this one writes through its shared `mappings`.
bool shares_a_mapped_file(std::span<const Mapping> mappings);

}  // namespace belay::snapshot
