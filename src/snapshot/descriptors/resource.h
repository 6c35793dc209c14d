// One open file description, which several descriptors may share. Each kind notes its state when it is constructed,
// during a Pause, and makes an equal one in a restored process.
#pragma once

#include <sys/stat.h>

#include <map>
#include <memory>
#include <span>
#include <string>

#include "snapshot/handoff.h"
#include "snapshot/proc/proc.h"

namespace belay::snapshot {

struct OpenFile {
  int number = -1;
  int flags = 0;  // by F_GETFL
  std::string path;
  struct stat status {};

  std::string details() const { return read_text(own_proc("fdinfo/" + std::to_string(number))); }
};

// What resources and shared mappings have in common while a process is restored.
class Reopening {
 public:
  // The application's descriptors are all below `floor`.
  Reopening(std::span<const Move> moves, int floor) : moves_(moves), floor_(floor) {}

  std::string where_is(const std::string& path) const { return moved_path(moves_, path); }
  // Takes the result of a system call that makes a descriptor, and moves it out of the application's way.
  Fd lift(long fd, std::string_view what) const;

  // Pipes, socket pairs and unlinked files are made once, under a key, and then opened for each user.
  Fd& backing(const std::string& key) { return backings_[key]; }
  Fd open_again(const Fd& backing, int flags) const;
  // A file with no name, in the folder where `path` was if possible. A descriptor knows its length; without one, it
  // grows to the end of its last mapping.
  enum class Length : bool { kAtLeast, kExactly };
  const Fd& unlinked_file(const std::string& path, std::uint64_t inode, Length length, std::uint64_t bytes);
  void close_backings() { backings_.clear(); }

 private:
  std::span<const Move> moves_;
  int floor_;
  std::map<std::string, Fd> backings_;
  std::map<std::string, Length> lengths_;
};

class Resource {
 public:
  virtual ~Resource() = default;
  virtual Fd reopen(Reopening& reopening) const = 0;
  // When every descriptor is in place, and no other will be closed.
  virtual void settle(int /*fd*/) const {}
  // Memory that holds its contents for the image.
  virtual Range view() const { return {}; }
};

// These return null for a file that is not of their kind.
std::unique_ptr<Resource> save_file(const OpenFile& file);
std::unique_ptr<Resource> save_pipe(const OpenFile& file, std::span<const OpenFile> all);
std::unique_ptr<Resource> save_socket(const OpenFile& file, std::span<const OpenFile> all);
std::unique_ptr<Resource> save_event_source(const OpenFile& file);

// Writes those pages of `contents` that the file does not have already. The file does not grow.
void write_differences(int fd, std::uint64_t offset, Range contents, const std::string& path);

bool is_gpu_device(std::string_view path);

}  // namespace belay::snapshot
