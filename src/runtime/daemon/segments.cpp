#include "runtime/daemon/segments.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/error.h"

namespace belay::runtime {

Fd make_segment(std::uint64_t bytes) {
  Fd memory(memfd_create("belay", MFD_CLOEXEC));
  if (!memory || ftruncate(memory.get(), static_cast<off_t>(bytes)) != 0) {
    fail_errno("cannot make {} bytes of shared memory", bytes);
  }
  return memory;
}

Fd copy_of(const Fd& segment) {
  Fd copy(fcntl(segment.get(), F_DUPFD_CLOEXEC, 0));
  if (!copy) fail_errno("cannot pass on shared memory");
  return copy;
}

Fd Segments::share(const control::ShareMemory& request) {
  auto found = segments_.find(request.key);
  if (found == segments_.end())
    found = segments_.emplace(request.key, Segment{make_segment(request.bytes), request.takers}).first;
  Fd copy = copy_of(found->second.memory);
  if (--found->second.takers_left <= 0) segments_.erase(found);
  return copy;
}

}  // namespace belay::runtime
