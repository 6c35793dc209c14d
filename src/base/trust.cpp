#include "base/trust.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <optional>
#include <vector>

#include "arch/syscall.h"
#include "base/error.h"
#include "base/path.h"

namespace belay {
namespace {

std::optional<struct stat> examine(const std::string& path) {
  struct stat status {};
  if (arch::syscall(SYS_newfstatat, AT_FDCWD, path.c_str(), &status, AT_SYMLINK_NOFOLLOW) < 0) return std::nullopt;
  return status;
}

std::string target_of(const std::string& link) {
  std::string target(PATH_MAX, '\0');
  target.resize(std::max(arch::syscall(SYS_readlinkat, AT_FDCWD, link.c_str(), target.data(), target.size()), 0L));
  return target;
}

bool is_ours_or_roots(uid_t owner) { return owner == geteuid() || owner == 0; }

bool is_our_group(gid_t group) {
  std::vector<gid_t> groups(std::max(getgroups(0, nullptr), 0));
  groups.resize(std::max(getgroups(static_cast<int>(groups.size()), groups.data()), 0));
  return group != 0 && (group == getegid() || std::ranges::count(groups, group) > 0);
}

bool is_planted(const struct stat& entry, const struct stat& folder) {
  if ((folder.st_mode & S_IWOTH) == 0 || is_ours_or_roots(entry.st_uid) || entry.st_uid == folder.st_uid) return false;
  return !S_ISDIR(entry.st_mode) || (entry.st_mode & S_IWOTH) != 0 || !is_our_group(entry.st_gid);
}

// What the kernel would meet on its way along a path.
struct Route {
  std::string planted;  // the first such name
  uid_t planter = 0;
  bool linked = false;
  bool complete = true;
  struct stat end {};  // the last thing on it that exists

  explicit Route(const std::string& path) {
    constexpr int kMostLinks = 40;  // as in path_resolution(7)
    std::string left = path.starts_with('/') ? path : target_of("/proc/thread-self/cwd") + "/" + path;
    std::string here;
    for (int links = 0; complete && !left.empty();) {
      const std::string name = left.substr(0, left.find('/'));
      left.erase(0, name.size() + 1);
      if (name == "..") here.erase(std::min(here.rfind('/'), here.size()));
      if (name.empty() || name == "." || name == "..") continue;
      const std::string next = fmt::format("{}/{}", here, name);
      const std::optional<struct stat> entry = examine(next);
      complete = entry.has_value();
      if (!complete) break;
      if (const auto folder = examine(here + "/"); planted.empty() && folder && is_planted(*entry, *folder)) {
        planted = next;
        planter = entry->st_uid;
      }
      if (!S_ISLNK(entry->st_mode)) {
        here = next;
        continue;
      }
      linked = true;
      complete = ++links <= kMostLinks;
      left.insert(0, target_of(next) + "/");
      if (left.starts_with('/')) here.clear();
    }
    if (const auto status = examine(here.empty() ? "/" : here)) end = *status;
  }

  void refuse_if_planted() const {
    if (planted.empty()) return;
    fail("{} belongs to another user (uid {}), who could put other files in place of the job's; choose another path",
         planted, planter);
  }
};

[[noreturn]] void refuse_owner(const std::string& path) {
  fail("{} belongs to another user; only a job's owner can run it, so copy the folder or choose another", path);
}

}  // namespace

void refuse_planted_path(const std::string& path) { Route(path).refuse_if_planted(); }

std::string trusted_path(const std::string& path) {
  refuse_planted_path(path);
  return absolute_path(path);
}

bool check_own_folder(const std::string& path) {
  const Route route(path);
  route.refuse_if_planted();
  if (!route.complete) fail("the folder {} is gone", path);
  if (!is_ours_or_roots(route.end.st_uid)) refuse_owner(path);
  if ((route.end.st_mode & (S_IWOTH | S_ISVTX)) == S_IWOTH) {
    fail("every user can replace what is in {0}; close it with `chmod o-w {0}`, or give the job a new folder", path);
  }
  return (route.end.st_mode & (S_IWGRP | S_IWOTH)) != 0;
}

void check_owner(const std::string& path) {
  // A link counts, and so does what it leads to.
  if (const auto entry = examine(path); entry && entry->st_uid != geteuid()) refuse_owner(path);
  const Route route(path);
  route.refuse_if_planted();
  if (route.complete && route.end.st_uid != geteuid()) refuse_owner(path);
}

void check_own_tree(const std::string& path) {
  check_owner(path);
  const Route route(path);
  if (!route.complete) return;
  // Under an access list, the group's bits are the most that any entry grants.
  if ((route.end.st_mode & (S_IWGRP | S_IWOTH)) != 0) {
    fail(
        "other users can write to {}, and a restart runs what a job's folder holds; if you trust what is in it, close "
        "the folder with `chmod -R go-w`",
        path);
  }
  const bool others_enter = S_ISDIR(route.end.st_mode) && (route.end.st_mode & (S_IXGRP | S_IXOTH)) != 0;
  if (!others_enter) return;
  for (const std::string& name : list_folder(path)) check_own_tree(fmt::format("{}/{}", path, name));
}

bool is_substitute(const std::string& path, uid_t owner_then) {
  const Route route(path);
  if (!route.complete) return !route.planted.empty() || (route.end.st_mode & S_IWOTH) != 0;
  const bool owner_is_known = is_ours_or_roots(route.end.st_uid) || route.end.st_uid == owner_then;
  return !route.planted.empty() && (route.linked || !owner_is_known);
}

void refuse_substitute(const std::string& path, uid_t owner_then) {
  if (!is_substitute(path, owner_then)) return;
  fail("another user has put something in place of {} since the checkpoint; have it removed, and restart", path);
}

}  // namespace belay
