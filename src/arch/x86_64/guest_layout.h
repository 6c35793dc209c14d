// Where the guest lives.
#pragma once

#include <cstdint>

namespace belay::arch {

// The kernel places nothing here by itself: it hands out addresses downwards from 0x7fff..., or, when the stack is
// unlimited, downwards from 0x1555... or upwards from 0x2aaa.... So the range needs no reservation, which would count
// against `ulimit -v`.
inline constexpr std::uintptr_t kGuestBase = 0x200000000000;
inline constexpr std::uintptr_t kGuestBytes = std::uintptr_t{1} << 40;

}  // namespace belay::arch
