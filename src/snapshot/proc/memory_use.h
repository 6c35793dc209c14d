// How much memory this process has, and how much more it could get. In bytes.
#pragma once

#include <cstdint>

namespace belay::snapshot {

// What is resident and its own.
std::uint64_t private_memory();
// What would still fit both in the host's memory and in the process's control group.
std::uint64_t available_memory();

}  // namespace belay::snapshot
