// Replaces the restorer's address space with the image's.
#pragma once

#include <span>

#include "snapshot/handoff.h"
#include "snapshot/proc/proc.h"
#include "store/image/index.h"

namespace belay::snapshot::restorer {

// An address with ample room above it, both in the image and in this process.
std::uintptr_t find_free_address(const store::image::Index& index, std::span<const Mapping> own);

// Unmaps all but the program itself and its arena.
void clear_address_space(Range program, Range arena);

struct Source {
  std::string image;
  std::string objects;
  std::vector<Move> moves;
};

// Regions that are on their way to a file may be larger than the host's memory. Beyond `transit_bytes` of them, they go
// through files beside the objects.
void map_image(const Source& source, const store::image::Index& index, std::uint64_t transit_bytes);

}  // namespace belay::snapshot::restorer
