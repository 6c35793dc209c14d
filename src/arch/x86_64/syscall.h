// System calls that touch neither errno nor any other thread-local data, and that no interposer sees. Safe in a signal
// handler, a clone, the restorer and under the guest's thread pointer.
#pragma once

#include <sys/syscall.h>

namespace belay::arch {

// Returns the result, or minus the error number.
[[gnu::always_inline]] inline long syscall6(long number, long a = 0, long b = 0, long c = 0, long d = 0, long e = 0,
                                            long f = 0) {
  register long r10 asm("r10") = d;
  register long r8 asm("r8") = e;
  register long r9 asm("r9") = f;
  asm volatile("syscall" : "+a"(number) : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9) : "rcx", "r11", "memory");
  return number;
}

template <class... Args>
[[gnu::always_inline]] inline long syscall(long number, Args... arguments) {
  return syscall6(number, (long)arguments...);  // NOLINT(google-readability-casting): pointers and integers alike
}

}  // namespace belay::arch
