#include "runtime/daemon/segments.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/error.h"

namespace belay::runtime {

Fd Segments::share(const control::ShareMemory& request) {
  auto found = segments_.find(request.key);
  if (found == segments_.end()) {
    Fd memory(memfd_create("belay", MFD_CLOEXEC));
    if (!memory || ftruncate(memory.get(), static_cast<off_t>(request.bytes)) != 0) {
      fail_errno("cannot make {} bytes of shared memory", request.bytes);
    }
    found = segments_.emplace(request.key, Segment{std::move(memory), request.takers}).first;
  }
  Fd copy(fcntl(found->second.memory.get(), F_DUPFD_CLOEXEC, 0));
  if (!copy) fail_errno("cannot pass on shared memory");
  if (--found->second.takers_left <= 0) segments_.erase(found);
  return copy;
}

}  // namespace belay::runtime
