#include "snapshot/descriptors/descriptors.h"

#include <fcntl.h>
#include <sys/resource.h>

#include <algorithm>
#include <array>

#include "base/error.h"
#include "snapshot/snapshot.h"

namespace belay::snapshot {
namespace {

// The pipes, sockets or terminals that the launcher gave this process. They are noted when the library is loaded,
// since a program may move them to other numbers before it calls MPI_Init.
constinit std::array<FileNumbers, 3> standard_streams{};

int standard_stream_of(const OpenFile& file) {
  const auto is = [&](int fd) { return standard_streams[fd] == FileNumbers{file.status.st_dev, file.status.st_ino}; };
  if (file.path == "/dev/null") return file.number == 0 && is(0) ? 0 : -1;  // anyone may open that
  if (file.number < 3 && is(file.number)) return file.number;
  for (const int fd : {1, 2, 0}) {
    if (is(fd)) return fd;
  }
  return -1;
}

std::vector<OpenFile> list_open_files(const std::vector<int>& excluded) {
  const std::vector<int> numbers = numbered_entries(File::open(own_proc("fd"), O_RDONLY | O_DIRECTORY));
  std::vector<OpenFile> files;
  for (const int number : numbers) {
    OpenFile file{number, static_cast<int>(arch::syscall(SYS_fcntl, number, F_GETFL))};
    if (file.flags < 0 || std::ranges::count(excluded, number)) continue;  // the first is the listing's own
    file.path = read_link(own_proc(fmt::format("fd/{}", number)));
    if (system_call(SYS_fstat, number, &file.status) < 0) fail_errno("cannot examine {}", file.path);
    files.push_back(std::move(file));
  }
  return files;
}

// Status flags belong to the description, so a change shows through its duplicates. kcmp(2) is often forbidden.
int find_duplicate(const OpenFile& file, const std::vector<int>& candidates) {
  if (candidates.empty() || arch::syscall(SYS_fcntl, file.number, F_SETFL, file.flags ^ O_NONBLOCK) < 0) return -1;
  const auto found = std::ranges::find_if(
      candidates, [&](int other) { return arch::syscall(SYS_fcntl, other, F_GETFL) != file.flags; });
  arch::syscall(SYS_fcntl, file.number, F_SETFL, file.flags);
  return found == candidates.end() ? -1 : *found;
}

std::unique_ptr<Resource> save_resource(const OpenFile& file, std::span<const OpenFile> all) {
  if (auto resource = save_event_source(file)) return resource;
  if (auto resource = save_file(file)) return resource;
  if (auto resource = save_pipe(file, all)) return resource;
  if (auto resource = save_socket(file, all)) return resource;
  const char* kind = is_gpu_device(file.path)        ? "a GPU"
                     : S_ISSOCK(file.status.st_mode) ? "a socket"
                     : S_ISFIFO(file.status.st_mode) ? "a pipe to another process"
                                                     : "a device or kernel object";
  fail("descriptor {} is {} ({}), which cannot be saved; checkpoint while it is closed", file.number, kind, file.path);
}

}  // namespace

[[gnu::constructor]] void note_standard_streams() {
  for (int fd = 0; fd < 3; ++fd) {
    struct stat status {};
    const bool is_stream = arch::syscall(SYS_fstat, fd, &status) == 0 && !S_ISREG(status.st_mode);
    standard_streams[fd] = is_stream ? FileNumbers{status.st_dev, status.st_ino} : FileNumbers{};
  }
}

ino_t standard_stream_inode(int fd) { return standard_streams[fd].inode; }

Fd set_aside(Fd fd) {
  // Below select()'s limit, and low enough to keep the kernel's table small.
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  const long high = arch::syscall(SYS_fcntl, fd.get(), F_DUPFD_CLOEXEC, std::min<rlim_t>(limit.rlim_cur, 1024) * 7 / 8);
  if (high >= 0) return Fd(static_cast<int>(high));
  arch::syscall(SYS_fcntl, fd.get(), F_SETFD, FD_CLOEXEC);
  return fd;
}

Fd Reopening::lift(long fd, std::string_view what) const {
  if (fd < 0) fail_errno("cannot open {}", what);
  const Fd low(static_cast<int>(fd));
  const long high = system_call(SYS_fcntl, fd, F_DUPFD_CLOEXEC, floor_);
  if (high < 0) fail("cannot open {}: the process needs more than {} descriptors; raise `ulimit -n`", what, floor_);
  return Fd(static_cast<int>(high));
}

Fd Reopening::open_again(const Fd& backing, int flags) const {
  const std::string path = own_proc(fmt::format("fd/{}", backing.get()));
  return lift(system_call(SYS_openat, AT_FDCWD, path.c_str(), flags & (O_ACCMODE | O_PATH | O_SYNC)), path);
}

SavedDescriptors::SavedDescriptors(const std::vector<int>& excluded) {
  const std::vector<OpenFile> files = list_open_files(excluded);
  std::map<std::string, std::vector<int>> alike;
  std::map<int, std::size_t> description_of;
  for (const OpenFile& file : files) {
    floor_ = std::max(floor_, file.number + 1);
    const Number number{file.number, arch::syscall(SYS_fcntl, file.number, F_GETFD) == FD_CLOEXEC};
    if (const int stream = standard_stream_of(file); stream >= 0) {
      descriptions_.push_back({{number}, nullptr, stream, file.flags});
      continue;
    }
    const long offset = arch::syscall(SYS_lseek, file.number, 0, SEEK_CUR);
    std::vector<int>& candidates = alike[fmt::format("{} {} {} {}", file.status.st_ino, file.flags, offset, file.path)];
    if (const int duplicate = find_duplicate(file, candidates); duplicate >= 0) {
      descriptions_[description_of[duplicate]].numbers.push_back(number);
      continue;
    }
    candidates.push_back(file.number);
    description_of[file.number] = descriptions_.size();
    descriptions_.push_back({{number}, save_resource(file, files), -1, file.flags});
    if (!S_ISREG(file.status.st_mode)) continue;
    known_numbers_[file.number] = known_numbers({file.status.st_dev, file.status.st_ino});
    if (is_unlinked(file.path)) {
      unlinked_files_.push_back(file);
    } else if ((file.flags & O_ACCMODE) != O_RDONLY) {
      written_files_.push_back(file);
    }
  }
}

std::vector<Range> SavedDescriptors::views() const {
  std::vector<Range> ranges;
  for (const Description& each : descriptions_) {
    if (each.resource && each.resource->view().size() != 0) ranges.push_back(each.resource->view());
  }
  return ranges;
}

bool SavedDescriptors::are_all_standard_streams() const {
  return std::ranges::none_of(descriptions_, [](const Description& each) { return each.resource != nullptr; });
}

void SavedDescriptors::reopen(Reopening& reopening) const {
  note_standard_streams();
  std::array<Fd, 3> streams;
  for (int fd = 0; fd < 3; ++fd) {
    if (arch::syscall(SYS_fcntl, fd, F_GETFD) >= 0) streams[fd] = reopening.lift(fd, "a standard stream");
  }
  for (const Description& each : descriptions_) {
    const Fd reopened = each.resource ? each.resource->reopen(reopening) : Fd();
    const int source = each.resource ? reopened.get() : streams[each.stream].get();
    if (each.resource) {
      arch::syscall(SYS_fcntl, source, F_SETFL, each.flags);
    } else if (each.flags & O_NONBLOCK) {  // the other flags of a stream are the new launcher's
      arch::syscall(SYS_fcntl, source, F_SETFL, arch::syscall(SYS_fcntl, source, F_GETFL) | O_NONBLOCK);
    }
    for (const auto [fd, close_on_exec] : each.numbers) {
      if (source >= 0 && system_call(SYS_dup3, source, fd, close_on_exec ? O_CLOEXEC : 0) < 0) {
        fail_errno("cannot restore descriptor {}", fd);
      }
    }
  }
}

void SavedDescriptors::settle() const {
  for (const Description& each : descriptions_) {
    if (each.resource) each.resource->settle(each.numbers[0].fd);
  }
  std::map<FileNumbers, FileNumbers> known;
  for (const auto& [fd, numbers] : known_numbers_) {
    struct stat status {};
    if (arch::syscall(SYS_fstat, fd, &status) == 0) known[{status.st_dev, status.st_ino}] = numbers;
  }
  renumber_files(known);
}

}  // namespace belay::snapshot
