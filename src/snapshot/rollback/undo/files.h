// Paths and files by direct system calls, without malloc: this runs inside libc's interposed functions, in signal
// handlers and beside parked threads. A canonical path is absolute, and has no link, "." or ".." before its last name.
#pragma once

#include <fcntl.h>
#include <sys/stat.h>

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "snapshot/rollback/undo/extents.h"
#include "store/image/file.h"

namespace belay::snapshot::rollback {

using store::image::File;

// Neither follows a link at the end of the path.
std::optional<struct stat> status_of(const std::string& path);
std::string link_target(const std::string& path);

// Without asking a file server, so that only the type and the identity are fresh, and whatever this host has changed.
std::optional<struct statx> quick_status(int fd, unsigned also_wanted = 0);

bool is_regular_file(int fd);
bool is_open_for_writing(int fd);

// Nanoseconds since 1970.
using Time = std::int64_t;
inline constexpr Time kSecond = 1'000'000'000;
template <class Timespec>
Time time_of(const Timespec& time) {
  return time.tv_sec * kSecond + time.tv_nsec;
}
Time read_clock(clockid_t clock);
// Files get their times from a clock that ticks every few milliseconds. Waits for a time that is later than that of all
// earlier changes, and no later than that of any to come.
Time await_new_file_time();
// Does nothing to a file of another user's.
void set_modified(const std::string& path, Time time);

// A path by which an open file can be opened again, and the canonical one that the kernel has for it.
std::string descriptor_path(int fd);
inline std::string name_of(int fd) { return link_target(descriptor_path(fd)); }

// For a path as given to openat(). Empty if its folder does not exist, or it ends in "." or "..".
std::string canonical_name(int folder, const char* path);

// In no order; none if the folder cannot be read.
std::vector<std::string> names_in(const std::string& folder);
inline std::string join(std::string_view folder, std::string_view name) {
  return std::string(folder == "/" ? "" : folder).append("/").append(name);
}

bool is_under(std::string_view path, std::string_view folder);  // or equal

// Whether a set or a map has the path or a folder above it.
template <class Paths>
bool has_path_or_ancestor(const Paths& paths, std::string_view path) {
  for (; !path.empty(); path = path.substr(0, path.rfind('/'))) {
    if (paths.contains(path)) return true;
  }
  return false;
}

// Whether the pattern, with its * and ?, matches the path or a folder above it.
bool pattern_covers(std::string_view pattern, std::string_view path);

// Reads a file that the application has open, in whatever mode. Closing any descriptor of a file drops the process's
// POSIX locks on it, so one that had to be opened for this stays open for as long as the file is locked.
class Reader {
 public:
  explicit Reader(int fd);
  ~Reader();
  Reader(const Reader&) = delete;
  Reader& operator=(const Reader&) = delete;

  // False if the user may not read the file.
  explicit operator bool() const { return fd_ >= 0; }
  int fd() const { return fd_; }
  // What lies past the end reads as zeros.
  std::string read(Span span) const;

 private:
  int fd_ = -1;
  bool owned_ = false;
};

// Copies a range to the start of a new file, and syncs that. Blocks are shared where the file system can.
void copy_to_new_file(const Reader& from, Span span, const std::string& path, unsigned mode);

// A checksum of a few blocks from all over a file, which tells it from another at little cost. It covers the whole of
// a short one.
inline constexpr std::uint64_t kFullyFingerprinted = 32768;
std::uint64_t fingerprint(std::uint64_t length, const std::function<std::string(Span)>& read);
std::optional<std::uint64_t> fingerprint_of(int fd, std::uint64_t length);  // none if it may not be read

inline bool is_all_zero(std::string_view bytes) { return bytes.find_first_not_of('\0') == std::string_view::npos; }

// Files are read and logged in pieces of at most this size.
inline constexpr std::uint64_t kPieceBytes = 1 << 20;

}  // namespace belay::snapshot::rollback
