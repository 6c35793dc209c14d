// What one roll-back takes away, in taken/N of the job's folder:
//
//   removed/WHOLE/PATH               a file or a folder that lost its name
//   changed/WHOLE/PATH               what a file held before all of it was put back
//   changed/WHOLE/PATH.from-OFFSET   the bytes from that offset on that were cut off or put back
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
  std::string place_for(std::string_view part, const std::string& path);

  std::string job_folder_;
  std::string folder_;
  std::set<std::string> unsynced_folders_;
};

}  // namespace belay::snapshot::rollback
