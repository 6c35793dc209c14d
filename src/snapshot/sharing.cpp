#include "snapshot/sharing.h"

#include <fcntl.h>

#include <algorithm>
#include <set>

#include "base/error.h"

namespace belay::snapshot {
namespace {

// By inode and path. The device would not do: on some file systems a mapping and stat() name different ones.
using FileSet = std::set<std::pair<std::uint64_t, std::string>>;

// `process` is a folder in /proc, with a slash at its end.
std::vector<Mapping> mappings_shared_by(const std::string& process) {
  std::vector<Mapping> mappings = parse_mappings(try_read_text(process + "maps"));
  std::erase_if(mappings, [](const Mapping& mapping) { return !mapping.shared; });
  return mappings;
}

// Returns the first process for which `is_wanted` holds, or 0.
template <class Predicate>
int find_other_process(Predicate is_wanted) {
  const auto own = static_cast<int>(Scanner(read_link("/proc/self")).number());
  for (const int pid : numbered_entries(File::open("/proc", O_RDONLY | O_DIRECTORY))) {
    try {
      if (pid != own && is_wanted(fmt::format("/proc/{}/", pid))) return pid;
    } catch (const Failure&) {
      continue;  // it has ended meanwhile
    }
  }
  return 0;
}

// The path of one of `files` that the process can write, or nothing.
std::string written_by(const std::string& process, const FileSet& files) {
  for (const Mapping& mapping : mappings_shared_by(process)) {
    if (mapping.is_writable() && files.contains({mapping.inode, mapping.path})) return mapping.path;
  }
  const std::optional<File> descriptors = File::try_open(process + "fd", O_RDONLY | O_DIRECTORY);
  for (const int fd : descriptors ? numbered_entries(*descriptors) : std::vector<int>()) {
    const std::string link = fmt::format("{}fd/{}", process, fd);
    // The link's mode is the descriptor's. Only a file of the right name is examined, since another's server may hang.
    struct stat status {};
    const auto examine = [&](int flags) { return system_call(SYS_newfstatat, AT_FDCWD, link.c_str(), &status, flags); };
    if (examine(AT_SYMLINK_NOFOLLOW) < 0 || !(status.st_mode & S_IWUSR)) continue;
    std::string path = try_read_link(link);
    const bool is_namesake = std::ranges::count(files, path, &FileSet::value_type::second) != 0;
    if (is_namesake && examine(0) == 0 && files.contains({status.st_ino, path})) return path;
  }
  return {};
}

}  // namespace

std::vector<Mapping> own_shared_mappings(Range ignored) {
  std::vector<Mapping> mappings = mappings_shared_by(own_proc(""));
  std::erase_if(mappings, [&](const Mapping& mapping) { return ignored.contains(mapping.range.begin); });
  return mappings;
}

void refuse_nameless_sharing(std::span<const Mapping> mappings, std::span<const OpenFile> unlinked_files) {
  FileSet files;
  for (const Mapping& mapping : mappings) {
    if (!mapping.has_name()) files.emplace(mapping.inode, mapping.path);
  }
  for (const OpenFile& file : unlinked_files) {
    if ((file.flags & O_ACCMODE) != O_WRONLY) files.emplace(file.status.st_ino, file.path);
  }
  if (files.empty()) return;
  std::string path;
  if (const int pid =
          find_other_process([&](const auto& other) { return !(path = written_by(other, files)).empty(); })) {
    fail(
        "the process shares {} with process {}, and a restart would give each its own copy; keep the file's name while "
        "it is in use, or use MPI_Win_allocate_shared",
        path, pid);
  }
}

bool shares_a_mapped_file(std::span<const Mapping> mappings) {
  FileSet files;
  for (const Mapping& mapping : mappings) {
    if (mapping.has_name() && mapping.is_writable()) files.emplace(mapping.inode, mapping.path);
  }
  const auto is_one = [&](const Mapping& mapping) { return files.contains({mapping.inode, mapping.path}); };
  const auto maps_one = [&](const std::string& other) {
    return std::ranges::any_of(mappings_shared_by(other), is_one);
  };
  return !files.empty() && find_other_process(maps_one) != 0;
}

}  // namespace belay::snapshot
