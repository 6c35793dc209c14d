// Serves the guest's diverted system calls. This code runs in place of one instruction of the guest's libc, so it may
// use only raw system calls and memcpy.
#pragma once

#include <cstdint>
#include <span>

namespace belay::guest {

// Before each boot.
void prepare_dispatch();

// Diverts the system calls of code in the arena that has not run yet. Needs records_lock. Returns the number of
// sites, or minus an error number.
long patch_code(std::span<std::uint8_t> code);

}  // namespace belay::guest
