// What a site's settings forbid this process, in words for the user.
#pragma once

#include <arch/syscall.h>
#include <fmt/core.h>
#include <sys/resource.h>
#include <sys/uio.h>

#include <cstdlib>
#include <string>

#include "base/fd.h"
#include "base/path.h"

namespace belay {

// Empty if the address space has no limit.
inline std::string address_limit() {
  rlimit limit{RLIM_INFINITY, RLIM_INFINITY};
  arch::syscall(SYS_getrlimit, RLIMIT_AS, &limit);
  if (limit.rlim_cur == RLIM_INFINITY) return {};
  return fmt::format("`ulimit -v` allows this process {} MiB", limit.rlim_cur >> 20);
}

// To append to the text of a failure that a lack of memory may have caused.
inline std::string address_limit_hint() {
  const std::string limit = address_limit();
  return limit.empty() ? limit : " (" + limit + ", which may be too little)";
}

// Why one rank may not read another's memory; empty if it may.
inline std::string single_copy_obstacle() {
  // For a seccomp filter that kills.
  if (std::getenv("BELAY_NO_SINGLE_COPY")) return "BELAY_NO_SINGLE_COPY is set";
  char byte = 0;
  const iovec own{&byte, 1};
  if (arch::syscall(SYS_process_vm_readv, arch::syscall(SYS_getpid), &own, 1, &own, 1, 0) != 1) {
    return "the kernel refuses process_vm_readv";
  }
  const std::string yama = "/proc/sys/kernel/yama/ptrace_scope";
  return path_exists(yama) && read_file(yama) >= "2" ? "kernel.yama.ptrace_scope is above 1" : "";
}

}  // namespace belay
