#include "runtime/launch/hosts/host_check.h"

#include <elf.h>
#include <fcntl.h>
#include <link.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <climits>
#include <cstring>

#include "base/error.h"
#include "base/fd.h"
#include "base/path.h"
#include "base/split.h"
#include "runtime/launch/net/handshake.h"
#include "runtime/launch/system/process.h"
#include "runtime/launch/system/text.h"

namespace belay::launch {
namespace {

std::string mark_path(const std::string& folder) { return folder + "/.mark"; }

std::string within(const std::string& directory, std::string_view path) {
  return path.starts_with('/') ? std::string(path) : fmt::format("{}/{}", directory, path);
}

// 0, or the errno that exec would give.
int execution_fault(const std::string& path) {
  struct stat file {};
  if (stat(path.c_str(), &file) != 0) return errno;
  if (S_ISDIR(file.st_mode)) return EISDIR;
  return access(path.c_str(), X_OK) == 0 ? 0 : errno;
}

}  // namespace

std::string loader_of(const std::string& path) {
  const Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  ElfW(Ehdr) header;
  if (pread(file.get(), &header, sizeof header, 0) != sizeof header) return "";
  if (std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_phentsize != sizeof(ElfW(Phdr))) return "";
  for (int i = 0; i < header.e_phnum; ++i) {
    ElfW(Phdr) segment;
    if (pread(file.get(), &segment, sizeof segment, header.e_phoff + i * sizeof segment) != sizeof segment) break;
    char name[PATH_MAX] = {};
    if (segment.p_type == PT_INTERP && pread(file.get(), name, sizeof name - 1, segment.p_offset) > 0) return name;
  }
  return "";
}

void check_directory(const std::string& directory) {
  if (access((directory + "/.").c_str(), X_OK) == 0) return;
  fail("cannot enter the working directory {}: {}; create it there, or start the job from a shared directory",
       directory, errno_text(errno));
}

std::string find_program(const std::string& program, const std::string& directory,
                         const std::vector<std::string>& environment) {
  if (program.find('/') != std::string::npos) {
    std::string path = within(directory, program);
    if (const int fault = execution_fault(path)) {
      fail("cannot run {}: {}; check the program's path and permissions", program, errno_text(fault));
    }
    return path;
  }
  std::string_view search = "/usr/local/bin:/usr/bin:/bin";
  for (const std::string_view entry : environment) {
    if (entry.starts_with("PATH=")) search = entry.substr(entry.find('=') + 1);
  }
  std::vector<std::string_view> folders = split(search, ":");
  folders.emplace_back(".");  // as Hydra and Open MPI do
  for (const std::string_view folder : folders) {
    std::string path = within(directory, fmt::format("{}/{}", folder, program));
    if (execution_fault(path) == 0) return path;
  }
  fail("cannot run {}: not found in PATH or in the working directory; give the program's full path", program);
}

void check_libraries(const std::string& path, const std::string& directory,
                     const std::vector<std::string>& environment) {
  const std::string loader = loader_of(path);
  if (loader.empty()) return;
  if (execution_fault(loader) != 0)
    fail("{} needs the loader {}, which is missing; rebuild it for this system", path, loader);
  // Without links, so that $ORIGIN means what it will under exec.
  const std::string real = absolute_path(path);
  const Finished listing =
      run_to_end({.words = {loader, "--list", real}, .environment = environment, .directory = directory},
                 std::chrono::seconds(60));
  constexpr std::string_view kLoaderSays = "error while loading shared libraries: ";
  for (std::string_view line : split(listing.output, "\n")) {
    if (const std::size_t at = line.find(kLoaderSays); at != line.npos) {
      line.remove_prefix(at + kLoaderSays.size());
    } else if (line.find("not found") == line.npos || line.find("weak version") != line.npos) {
      continue;
    }
    fail("{} lacks a library: {}; install it, or add its folder to LD_LIBRARY_PATH", path, last_words(line));
  }
}

std::string mark_folder(const std::string& folder) {
  std::string token = random_token();
  replace_file(mark_path(folder), token, Durable::kNo);
  return token;
}

void refresh_folder(const std::string& folder) {
  for (const std::string& path : {parent_path(folder), folder}) Fd(open(path.c_str(), O_RDONLY | O_CLOEXEC)).reset();
}

void check_folder(const std::string& folder, const std::string& token) {
  constexpr int kAttempts = 10;
  for (int attempt = 1;; ++attempt) {
    const Fd mark(open(mark_path(folder).c_str(), O_RDONLY | O_CLOEXEC));
    if (mark && read_all(mark.get(), mark_path(folder)) == token) break;
    if (attempt == kAttempts) {
      fail(
          "the job folder {} is not shared with the host that started the job; give --dir a folder on a file system "
          "that all hosts share",
          folder);
    }
    refresh_folder(folder);
    usleep(attempt * 20'000);
  }
  if (access(folder.c_str(), W_OK) != 0) {
    fail("cannot write to the job folder {}: {}; give --dir a folder that is writable on all hosts", folder,
         errno_text(errno));
  }
}

}  // namespace belay::launch
