// Signal masks as the kernel has them, which unlike libc's can hold every signal. Safe anywhere.
#pragma once

#include <arch/syscall.h>
#include <cstdint>

namespace belay {

using SignalSet = std::uint64_t;
inline constexpr SignalSet kAllSignals = ~SignalSet{0};
constexpr SignalSet signal_bit(int signal) { return SignalSet{1} << (signal - 1); }

// Of the calling thread. Returns the mask before.
inline SignalSet set_signal_mask(SignalSet mask) {
  constexpr int kSetMask = 2;
  SignalSet before = 0;
  arch::syscall(SYS_rt_sigprocmask, kSetMask, &mask, &before, sizeof mask);
  return before;
}

}  // namespace belay
