#include "base/path.h"

#include <dirent.h>
#include <fcntl.h>
#include <ftw.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <memory>

#include "base/error.h"
#include "base/fd.h"

namespace belay {

std::string absolute_path(const std::string& path) {
  if (char resolved[PATH_MAX]; realpath(path.c_str(), resolved)) return resolved;
  if (errno != ENOENT || path.empty() || path == ".") fail_errno("cannot use the path '{}'", path);
  const std::string trimmed = path.substr(0, path.find_last_not_of('/') + 1);
  std::string parent = absolute_path(parent_path(trimmed));
  const std::string name = trimmed.substr(trimmed.rfind('/') + 1);
  if (name == ".") return parent;
  if (name == "..") return parent_path(parent);
  return parent == "/" ? "/" + name : parent + "/" + name;
}

std::string parent_path(const std::string& path) {
  const std::size_t slash = path.rfind('/');
  if (slash == std::string::npos) return ".";
  return slash == 0 ? "/" : path.substr(0, slash);
}

bool path_exists(const std::string& path) { return access(path.c_str(), F_OK) == 0; }

bool is_folder(const std::string& path) {
  struct stat info {};
  return stat(path.c_str(), &info) == 0 && S_ISDIR(info.st_mode);
}

std::vector<std::string> list_folder(const std::string& path) {
  const std::unique_ptr<DIR, int (*)(DIR*)> folder(opendir(path.c_str()), closedir);
  if (!folder && (errno == ENOENT || errno == ENOTDIR)) return {};
  if (!folder) fail_errno("cannot read the folder {}", path);
  std::vector<std::string> names;
  while (const dirent* entry = readdir(folder.get())) {
    const std::string_view name = entry->d_name;
    if (name != "." && name != "..") names.emplace_back(name);
  }
  std::sort(names.begin(), names.end());
  return names;
}

bool make_private_folder(const std::string& path) {
  int result = mkdir(path.c_str(), 0700);
  if (result != 0 && errno == ENOENT && parent_path(path) != path) {
    make_private_folder(parent_path(path));
    result = mkdir(path.c_str(), 0700);
  }
  if (result == 0) return true;
  if (errno != EEXIST) fail_errno("cannot make the folder {}", path);
  if (!is_folder(path)) fail("{} is not a folder", path);
  return false;
}

void remove_tree(const std::string& path) {
  constexpr int kOpenFolders = 16;
  const auto remove_one = [](const char* name, const struct stat*, int, FTW*) {
    std::remove(name);
    return 0;
  };
  nftw(path.c_str(), remove_one, kOpenFolders, FTW_DEPTH | FTW_PHYS);
}

void sync_path(const std::string& path) {
  // Some network file systems cannot sync a folder, and have no need to.
  if (fsync(Fd::open(path, O_RDONLY).get()) != 0 && errno != EINVAL) fail_errno("cannot sync {}", path);
}

void replace_file(const std::string& path, std::string_view content, Durable durable) {
  const std::string draft = path + ".new";
  unlink(draft.c_str());  // One that is there already may be open to others.
  try {
    Fd file = Fd::open(draft, O_WRONLY | O_CREAT | O_EXCL);
    write_all(file.get(), content, path);
    if (durable == Durable::kYes && fdatasync(file.get()) != 0) fail_errno("cannot sync {}", path);
    if (close(file.release()) != 0 || rename(draft.c_str(), path.c_str()) != 0) fail_errno("cannot write {}", path);
  } catch (const Failure&) {
    unlink(draft.c_str());
    throw;
  }
  if (durable == Durable::kYes) sync_path(parent_path(path));
}

}  // namespace belay
