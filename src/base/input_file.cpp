#include "base/input_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "base/error.h"
#include "base/fd.h"

namespace belay {
namespace {

std::string read_at_most(const Fd& file, const std::string& path, std::size_t most) {
  struct stat status {};
  std::string bytes;
  const bool fits = fstat(file.get(), &status) != 0 || static_cast<std::size_t>(status.st_size) <= most;
  for (char block[16384]; fits && bytes.size() <= most;) {
    const ssize_t got = TEMP_FAILURE_RETRY(read(file.get(), block, sizeof block));
    if (got < 0) fail_errno("cannot read {}", path);
    if (got == 0) return bytes;
    bytes.append(block, got);
  }
  fail("{} is larger than the limit of {} MiB; check that it is the right file", path, most >> 20);
}

}  // namespace

std::string read_typed_file(const std::string& path) {
  return read_at_most(Fd::open(path, O_RDONLY), path, kLargestTypedFile);
}

std::string read_stored_file(const std::string& path, std::size_t most) {
  const Fd file = Fd::open(path, O_RDONLY | O_NONBLOCK);
  if (struct stat status{}; fstat(file.get(), &status) != 0 || !S_ISREG(status.st_mode)) {
    fail("{} is not a regular file", path);
  }
  return read_at_most(file, path, most);
}

}  // namespace belay
