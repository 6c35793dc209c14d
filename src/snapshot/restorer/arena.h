// The restorer's malloc. It must survive when the address space is cleared for the image, so glibc's will not do.
// Nothing is ever freed.
#pragma once

#include <cstdint>

#include "snapshot/range.h"

namespace belay::snapshot::restorer {

// Later blocks lie from `address` upwards, where nothing may be mapped. The earliest ones, which libc holds, are part
// of the program's own data. Those in between are lost with the old address space.
void move_arena(std::uintptr_t address);

// All that has been mapped since move_arena().
Range arena_range();

}  // namespace belay::snapshot::restorer
