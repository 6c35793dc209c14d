#include "base/fd.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>

#include "arch/syscall.h"
#include "base/error.h"

namespace belay {

Fd Fd::open(const std::string& path, int flags, unsigned mode) {
  Fd fd(::open(path.c_str(), flags | O_CLOEXEC, mode));
  if (!fd) fail_errno("cannot open {}", path);
  return fd;
}

void Fd::reset(int number) {
  if (number_ >= 0) arch::syscall(SYS_close, number_);  // not libc's, which a rank interposes
  number_ = number;
}

void write_all(int fd, std::string_view bytes, std::string_view what) {
  while (!bytes.empty()) {
    const ssize_t written = TEMP_FAILURE_RETRY(write(fd, bytes.data(), bytes.size()));
    if (written < 0) fail_errno("cannot write {}", what);
    bytes.remove_prefix(written);
  }
}

std::string read_all(int fd, std::string_view what) {
  std::string bytes;
  for (char block[16384];;) {
    const ssize_t got = TEMP_FAILURE_RETRY(read(fd, block, sizeof block));
    if (got < 0) fail_errno("cannot read {}", what);
    if (got == 0) return bytes;
    bytes.append(block, got);
  }
}

std::string read_file(const std::string& path) { return read_all(Fd::open(path, O_RDONLY).get(), path); }

}  // namespace belay
