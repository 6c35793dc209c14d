// Holds up another process's system calls that may change a file until their notes are durable, by the kernel's
// seccomp notifications. The calls are then carried out by the kernel, unchanged.
#pragma once

#include <linux/filter.h>

#include <memory>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "snapshot/rollback/undo/calls.h"

namespace belay::snapshot::rollback {

class SeccompFilter {
 public:
  SeccompFilter();

  // On this process and all that it starts, for good; none of them can gain privileges afterwards. Returns the
  // descriptor for a Listener, or minus the error number. Safe in a child of vfork().
  long install() const;

 private:
  std::vector<sock_filter> program_;
  bool kernel_can_;
};

class Listener {
 public:
  Listener(const std::string& interval, std::string program);

  // Answers the call that waits at that descriptor, if it still does.
  void answer(int fd);

  // Files may change unseen from now until finish(). `reason` completes "PROGRAM ...".
  void go_blind(std::string_view reason);
  void finish();
  // For a program that is not followed at all: it may print to the files that it inherits.
  void note_standard_streams();

 private:
  using FileId = std::tuple<std::uint32_t, std::uint32_t, unsigned long long>;

  void note_call(const Call& call, const Caller& caller);
  int write_notes(Borrowed<void> note);

  std::unique_ptr<Recorder> recorder_;  // none once the interval is gone
  std::set<FileId> free_files_;         // whose content needs no more notes
  std::string program_;
};

}  // namespace belay::snapshot::rollback
