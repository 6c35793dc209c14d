#pragma once

#include <csignal>
#include <cstdint>

namespace belay::arch {

// What the rt_sigaction system call takes. As it is made, it stands for SIG_DFL.
struct KernelAction {
  void (*handler)(int, siginfo_t*, void*) = nullptr;
  unsigned long flags = 0;
  void (*restorer)() = nullptr;
  std::uint64_t mask = 0;
};

}  // namespace belay::arch
