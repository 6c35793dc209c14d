#include "mpi/io/lock_reach.h"

#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>

#include "base/error.h"
#include "base/fd.h"
#include "base/system_call.h"

namespace belay::mpi {

bool locks_reach_all_hosts(int fd) try {
  struct statfs system {};
  if (fstatfs(fd, &system) != 0) return false;
  const LockReach reach = lock_reach_of_type(system.f_type);
  if (reach != LockReach::as_mounted) return reach == LockReach::all_hosts;
  struct stat status {};
  // After a restart, fstat() may name the device of the first host.
  return system_call(SYS_fstat, fd, &status) == 0 &&
         is_mounted_with_global_locks(read_file("/proc/self/mountinfo"),
                                      fmt::format("{}:{}", major(status.st_dev), minor(status.st_dev)));
} catch (const Failure&) {
  return false;
}

}  // namespace belay::mpi
