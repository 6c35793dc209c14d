// A job's folder. Nothing in it depends on its path, so it may be moved or copied; all in it is private to its owner.
//
//   belay.lock                    empty; its locks tell who is using the folder
//   status                        what the last launcher knew (status.h)
//   checkpoints/ID/manifest       (manifest.h)
//   checkpoints/ID/rank-R/        the images (image/image.h)
//   checkpoints/ID/unprinted      earlier output, for as long as it waits for a slow reader
//   objects/                      the programs and libraries that they map
//   undo/, taken/                 for the files that roll back (snapshot/rollback/restore.h)
//   requests/                     commands from other hosts, and their replies
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/fd.h"

namespace belay::store {

inline constexpr std::string_view kImagePrefix = "rank-";

std::string status_path(const std::string& folder);
std::string checkpoints_path(const std::string& folder);
std::string checkpoint_path(const std::string& folder, std::uint64_t id);
std::string image_path(const std::string& folder, std::uint64_t id, int rank);
std::string unprinted_path(const std::string& folder, std::uint64_t id);
std::string objects_path(const std::string& folder);
std::string requests_path(const std::string& folder);

bool is_job_folder(const std::string& folder);
// Makes it one if it is not. Throws a Failure if that could overwrite the user's files.
void make_job_folder(const std::string& folder);

// Throws a Failure if another user could have written what Belay reads there.
void check_job_folder(const std::string& folder);

// Whether a launcher runs the job at this instant, on any host.
bool job_is_alive(const std::string& folder);

// A launcher's exclusive hold on a job's folder. The kernel lets go of it when the process dies.
class FolderLock {
 public:
  // Waits a few seconds for what is left of a killed job. Throws a Failure if the folder is in use, or
  // as check_job_folder() does.
  explicit FolderLock(const std::string& folder);

  // From now on job_is_alive(). The status file must be this launcher's by then.
  void announce();

  // Where the folder is now; empty if it has been removed.
  std::string path() const;

 private:
  Fd file_;
};

// Keeps a new launcher waiting for as long as the result is open: a daemon holds it until its ranks are gone.
Fd hold_folder(const std::string& folder);

}  // namespace belay::store
