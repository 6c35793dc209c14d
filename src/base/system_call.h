// System calls that no interposer sees, but that report failure as libc does: by -1 and errno, for fail_errno().
#pragma once

#include <arch/syscall.h>
#include <cerrno>

namespace belay {

// Takes a result of the kernel's, which is minus the error number on failure.
inline long as_libc_result(long result) {
  if (result >= 0 || result < -4095) return result;
  errno = static_cast<int>(-result);
  return -1;
}

template <class... Args>
long system_call(long number, Args... arguments) {
  return as_libc_result(arch::syscall(number, arguments...));
}

}  // namespace belay
