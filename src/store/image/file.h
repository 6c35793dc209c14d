// Files by direct system calls. In a rank libc's functions are interposed, to log the application's changes; an image's
// own files must stay out of that log. Nothing here takes a lock, so it may run in a clone or beside parked threads.
#pragma once

#include <sys/stat.h>

#include <optional>
#include <string>
#include <string_view>

#include "base/fd.h"
#include "base/system_call.h"
#include "store/image/index.h"

namespace belay::store::image {

std::uint64_t checksum(std::string_view bytes);

// Throws Damaged.
[[noreturn]] void damaged(const std::string& path, std::string_view how);

Stamp stamp_of(const struct stat& status);
std::optional<Stamp> stamp_of(const std::string& path);

// Private to the user. One that exists is fine.
void make_folder(const std::string& path);

// The members throw a Failure that names the path.
class File {
 public:
  static File open(const std::string& path, int flags);
  static std::optional<File> try_open(const std::string& path, int flags, unsigned mode = 0600);
  // For reading a part of an image: it is Damaged if missing, or if it is not `bytes` long.
  static File open_stored(const std::string& path, std::optional<std::uint64_t> bytes = {});

  int fd() const { return fd_.get(); }
  Fd take() { return std::move(fd_); }
  const std::string& path() const { return path_; }
  Stamp stamp() const;

  // Short only at the end of the file.
  std::size_t read_at(std::uint64_t offset, void* buffer, std::size_t bytes) const;
  std::string read_all() const;
  void write_at(std::uint64_t offset, std::string_view bytes) const;
  void start_sync() const;
  void sync() const;

 private:
  File(int fd, std::string path) : fd_(fd), path_(std::move(path)) {}

  Fd fd_;
  std::string path_;
};

}  // namespace belay::store::image
