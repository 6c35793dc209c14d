// What one roll-back takes away. A file or a folder is at taken/N/ITS/WHOLE/PATH. Of a file that stays, the bytes from
// OFFSET on that were cut off or overwritten are at taken/N/ITS/WHOLE/PATH.from-OFFSET.
#pragma once

#include <set>
#include <string>

#include "snapshot/rollback/undo/files.h"

namespace belay::snapshot::rollback {

class Taken {
 public:
  explicit Taken(std::string job_folder) : job_folder_(std::move(job_folder)) {}

  // Moves a file or a whole folder here.
  void take(const std::string& path);
  void copy_range(const std::string& path, const Reader& file, Span span, bool is_whole_file);
  // Before anything that was copied is destroyed.
  void sync();

  // Empty if nothing has been taken.
  const std::string& folder() const { return folder_; }

 private:
  std::string place_for(const std::string& path);

  std::string job_folder_;
  std::string folder_;
  std::set<std::string> unsynced_folders_;
};

}  // namespace belay::snapshot::rollback
