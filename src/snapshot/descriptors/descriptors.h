// The application's descriptors.
#pragma once

#include <vector>

#include "snapshot/descriptors/resource.h"
#include "snapshot/interpose/inodes.h"

namespace belay::snapshot {

// Takes descriptors 0 to 2 for those that the launcher gave this process.
void note_standard_streams();
ino_t standard_stream_inode(int fd);

class SavedDescriptors {
 public:
  // During a Pause. Throws a Failure that names the first descriptor which cannot be saved.
  explicit SavedDescriptors(const std::vector<int>& excluded);

  // The regular files that are open for writing and have a name.
  const std::vector<OpenFile>& written_files() const { return written_files_; }
  const std::vector<OpenFile>& unlinked_files() const { return unlinked_files_; }
  std::vector<Range> views() const;
  bool are_all_standard_streams() const;
  // Above every number in use.
  int floor() const { return floor_; }

  // The process has nothing open below floor() but the restorer's standard streams.
  void reopen(Reopening& reopening) const;
  void settle() const;

 private:
  struct Number {
    int fd;
    bool close_on_exec;
  };
  struct Description {
    std::vector<Number> numbers;
    std::unique_ptr<Resource> resource;  // null for a standard stream
    int stream = -1;
    int flags = 0;
  };

  std::vector<Description> descriptions_;
  std::vector<OpenFile> written_files_;
  std::vector<OpenFile> unlinked_files_;
  std::map<int, FileNumbers> known_numbers_;  // of the regular files, by descriptor
  int floor_ = 3;
};

}  // namespace belay::snapshot
