#include "snapshot/rollback/undo/attributes.h"

#include <linux/limits.h>

#include <algorithm>

#include "snapshot/rollback/undo/files.h"

namespace belay::snapshot::rollback {

Attributes Attributes::of(const std::string& path) {
  struct stat status {};
  arch::syscall(SYS_newfstatat, AT_FDCWD, path.c_str(), &status, 0);
  Attributes found{.owner = status.st_uid, .group = status.st_gid};
  std::string names(std::max(arch::syscall(SYS_listxattr, path.c_str(), nullptr, 0), 0L), '\0');
  names.resize(
      std::clamp<long>(arch::syscall(SYS_listxattr, path.c_str(), names.data(), names.size()), 0, std::ssize(names)));
  for (std::size_t at = 0; at < names.size(); at = names.find('\0', at) + 1) {
    const std::string name = names.c_str() + at;
    if (!name.starts_with("user.") && !name.starts_with("system.posix_acl_")) continue;
    std::string value(XATTR_SIZE_MAX, '\0');
    const long bytes = arch::syscall(SYS_getxattr, path.c_str(), name.c_str(), value.data(), value.size());
    if (bytes >= 0) found.extended[name] = value.substr(0, bytes);
  }
  return found;
}

void Attributes::put_on(const std::string& path, std::uint32_t mode) const {
  // Extended attributes can only be set on what may be written, and a new owner clears bits of the mode.
  arch::syscall(SYS_fchmodat, AT_FDCWD, path.c_str(), (mode & ALLPERMS) | S_IRUSR | S_IWUSR);
  const Attributes present = of(path);
  if (present.owner != owner || present.group != group)
    arch::syscall(SYS_fchownat, AT_FDCWD, path.c_str(), owner, group, 0);
  for (const auto& [name, value] : present.extended) {
    if (!extended.contains(name)) arch::syscall(SYS_removexattr, path.c_str(), name.c_str());
  }
  // The user's first, since an access control list sets the mode.
  for (auto entry = extended.rbegin(); entry != extended.rend(); ++entry) {
    arch::syscall(SYS_setxattr, path.c_str(), entry->first.c_str(), entry->second.data(), entry->second.size(), 0);
  }
  arch::syscall(SYS_fchmodat, AT_FDCWD, path.c_str(), mode & ALLPERMS);
}

}  // namespace belay::snapshot::rollback
