#include "mpi/io/lock_reach.h"

#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>

#include "base/error.h"
#include "base/fd.h"

namespace belay::mpi {

LockReach lock_reach_of(int fd) try {
  constexpr long kLustre = 0x0bd00bd0;
  constexpr long kBeeGfs = 0x19830326;
  struct statfs system {};
  struct stat status {};
  if (fstatfs(fd, &system) != 0) return LockReach::unknown;
  // For these it depends on settings that the kernel does not show.
  if (system.f_type == FUSE_SUPER_MAGIC || system.f_type == kBeeGfs) return LockReach::unknown;
  if (system.f_type != NFS_SUPER_MAGIC && system.f_type != kLustre) return LockReach::all_hosts;
  if (fstat(fd, &status) != 0) return LockReach::unknown;
  return lock_reach_in(read_file("/proc/self/mountinfo"),
                       fmt::format("{}:{}", major(status.st_dev), minor(status.st_dev)));
} catch (const Failure&) {
  return LockReach::unknown;
}

}  // namespace belay::mpi
