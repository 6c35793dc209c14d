// Files belong to the state: the rank's side.
//
// From the first checkpoint on, libc's functions that change files are preceded by a durable note of what they are
// about to destroy (undo/log.h), and a restart puts that back (restore.h). A child that does not go through them runs
// under belay-follow (follow/main.cpp). The time from one checkpoint or restore to
// the next is an interval. Within one, each name and each byte is noted at most once, and what lies past a file's end
// never.
//
// The agent calls these, the first two while the application's threads are parked.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace belay::snapshot::rollback {

struct Interval {
  int descriptor = -1;                 // stays open, and must be left out of the image
  std::vector<std::string> also_sync;  // must be durable before the checkpoint is committed
};

// Before the process is saved. `folder` is the job's. If it throws a Failure, the interval before goes on.
Interval begin_interval(const std::string& folder, int rank, std::uint64_t checkpoint);

// In a restored process, before its threads go on. Throws a Failure.
void resume_after_restore(const std::string& folder, int rank);

// Once for each begin_interval() that returned, unless the process has been restored since.
void note_outcome(bool committed);

}  // namespace belay::snapshot::rollback
