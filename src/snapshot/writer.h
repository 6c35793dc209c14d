// The process that writes an image. It starts while the threads are parked, and tells the agent when they may go on.
//
// As a copy-on-write clone it does that almost at once. In place, it shares the process's memory, and the threads stay
// parked until all is in the page cache. Either way the wait for the disk comes afterwards. In place is chosen when a
// clone might not fit in memory, or when the last checkpoint showed that the page faults after a clone cost the
// application clearly more than standing still.
#pragma once

#include <sys/types.h>

#include "snapshot/memory.h"
#include "snapshot/snapshot.h"

namespace belay::snapshot {

struct Mailbox;

struct Writer::State {
  State() = default;
  State(const State&) = delete;
  ~State();

  // Runs `body` with the heap diverted to `scratch`. Whatever it allocates lives as long as this object.
  template <class Body>
  void in_scratch(Body body) {
    in_scratch([](void* erased) { (*static_cast<Body*>(erased))(); }, &body);
  }
  void in_scratch(void (*body)(void*), void* argument);

  heap::Scratch scratch;
  Mailbox* mailbox = nullptr;
  Fd pipe;
  pid_t pid = 0;
  bool shares_a_mapped_file = false;
};

struct WriterJob {
  const SaveOptions& options;
  std::span<Area> areas;
  std::span<const OpenFile> written_files;
  bool has_own_descriptors;  // beside the standard streams
  std::uintptr_t entry;
};

// Returns when the threads may go on. Allocates nothing on the heap that is being saved, unless it throws.
void start_writer(Writer::State& state, const WriterJob& job);

// For an image that is whole already.
Writer finished_writer(std::uint64_t bytes, bool shares_a_mapped_file);

// In a restored process, which has none of what `state` owns, and may be on a host with another disk.
void forget_writer(Writer::State& state);

}  // namespace belay::snapshot
