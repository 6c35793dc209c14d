// What the kernel keeps for the process as a whole: its working directory, file mask and limits, and where its break,
// arguments and environment lie.
#pragma once

#include <sys/prctl.h>
#include <sys/resource.h>

#include <string>

#include "snapshot/descriptors/resource.h"

namespace belay::snapshot {

class SavedProcess {
 public:
  // During a Pause. Throws a Failure if the process has children.
  SavedProcess();

  // The restore itself needs descriptors above all of the application's.
  static void raise_descriptor_limit();
  void restore(const Reopening& reopening) const;

 private:
  void restore_layout() const;

  std::string directory_;
  uid_t directory_owner_ = 0;
  long file_mask_;
  rlimit stack_limit_{};
  rlimit descriptor_limit_{};
  bool may_use_matrix_registers_;
  prctl_mm_map layout_{};
  std::string auxiliary_vector_;
};

}  // namespace belay::snapshot
