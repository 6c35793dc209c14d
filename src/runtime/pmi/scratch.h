// A world's private folder in /dev/shm, for the files of the MPI library and the notes of guest/litter.h.
//
// Whoever may add to the folder holds a shared flock() on it, so one that can be locked exclusively is abandoned. Three
// parties clear it, with all that is noted there: its owner; a helper that waits for the lock, if the owner is killed;
// and the user's next world on the host, if both were.
#pragma once

#include <optional>
#include <string>

#include "base/fd.h"
#include "runtime/pmi/helper.h"

namespace belay::runtime::pmi {

class Scratch {
 public:
  // `helpers` is the folder libexec/belay.
  explicit Scratch(const std::string& helpers);
  ~Scratch();

  const std::string& path() const { return path_; }
  // A process that inherits this holds the lock too.
  int lock() const { return lock_.get(); }

 private:
  std::string path_;
  Fd lock_;
  std::optional<Helper> sweeper_;
};

bool is_scratch(const std::string& path);

enum class Wait : bool { kNo, kYes };
void clear_if_abandoned(const std::string& folder, Wait wait);

}  // namespace belay::runtime::pmi
