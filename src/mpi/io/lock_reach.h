// Some file systems grant a lock without telling other hosts, so that it keeps none of their writes out. Sieving would
// lose those writes, so it needs a file system that is known to do better.
#pragma once

#include <linux/magic.h>

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>

namespace belay::mpi {

// Whether a lock on the file is sure to hold against every host that can write it.
bool locks_reach_all_hosts(int fd);

enum class LockReach : std::uint8_t { all_hosts, as_mounted, unknown };

// By the type that statfs(2) gives. The numbers are those of file systems that the kernel's header lacks.
inline LockReach lock_reach_of_type(long type) {
  switch (type) {
    case BTRFS_SUPER_MAGIC:
    case CEPH_SUPER_MAGIC:
    case EXT4_SUPER_MAGIC:
    case F2FS_SUPER_MAGIC:
    case OVERLAYFS_SUPER_MAGIC:
    case RAMFS_MAGIC:
    case TMPFS_MAGIC:
    case XFS_SUPER_MAGIC:
    case 0x2fc12fc1:  // ZFS
    case 0x47504653:  // GPFS
      return LockReach::all_hosts;
    case NFS_SUPER_MAGIC:
    case 0x0bd00bd0:  // Lustre
      return LockReach::as_mounted;
    default: return LockReach::unknown;
  }
}

// For NFS and Lustre, by the text of /proc/self/mountinfo. `device` is as "0:52".
inline bool is_mounted_with_global_locks(std::string_view mounts, std::string_view device) {
  const std::size_t start = mounts.find(" " + std::string(device) + " ");
  if (start == mounts.npos) return false;
  const std::string_view line = mounts.substr(start, mounts.find('\n', start) - start);
  const std::string options = "," + std::string(line.substr(line.rfind(' ') + 1)) + ",";
  constexpr std::string_view kLocal[] = {",localflock,", ",nolock,", ",local_lock=all,", ",local_lock=posix,"};
  return std::ranges::none_of(kLocal, [&](std::string_view option) { return options.find(option) != options.npos; });
}

}  // namespace belay::mpi
