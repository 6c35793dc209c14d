// Some file systems grant a lock without telling other hosts, so that it keeps none of their writes out.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>

namespace belay::mpi {

enum class LockReach : std::uint8_t { all_hosts, unknown, one_host };

LockReach lock_reach_of(int fd);

// For NFS and Lustre, by the text of /proc/self/mountinfo. `device` is as "0:52".
inline LockReach lock_reach_in(std::string_view mounts, std::string_view device) {
  const std::size_t start = mounts.find(" " + std::string(device) + " ");
  if (start == mounts.npos) return LockReach::unknown;
  const std::string_view line = mounts.substr(start, mounts.find('\n', start) - start);
  const std::string options = "," + std::string(line.substr(line.rfind(' ') + 1)) + ",";
  constexpr std::string_view kLocal[] = {",localflock,", ",nolock,", ",local_lock=all,", ",local_lock=posix,"};
  const auto is_set = [&](std::string_view option) { return options.find(option) != options.npos; };
  return std::ranges::any_of(kLocal, is_set) ? LockReach::one_host : LockReach::all_hosts;
}

}  // namespace belay::mpi
