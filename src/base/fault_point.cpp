#include "base/fault_point.h"

#include <fcntl.h>

#include <arch/syscall.h>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <string>

#include "base/error.h"

namespace belay {

// System calls are made directly: in a rank, libc's translate process ids and log changes to files.
void fault_point(std::string_view name) {
  const char* folder = secure_getenv("BELAY_FAULTS");
  if (!folder) return;
  const std::string path = fmt::format("{}/{}", folder, name);
  const long fd = arch::syscall(SYS_openat, AT_FDCWD, path.c_str(), O_RDONLY | O_CLOEXEC);
  if (fd < 0) return;
  char word[4] = {};
  const long length = arch::syscall(SYS_read, fd, word, sizeof word);
  arch::syscall(SYS_close, fd);
  if (length != sizeof word || arch::syscall(SYS_unlinkat, AT_FDCWD, path.c_str(), 0) != 0) return;

  const std::string_view action(word, sizeof word);
  if (action == "full") fail("cannot write at fault point {}: {}", name, errno_text(ENOSPC));
  arch::syscall(SYS_kill, arch::syscall(SYS_getpid), action == "stop" ? SIGSTOP : SIGKILL);
}

}  // namespace belay
