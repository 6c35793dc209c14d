// Saves a running process and brings it back. The caller is one thread of that process, the agent, which blocks the
// application's signals:
//
//   Pause pause(foreign);
//   Saved saved = save(pause, options);
//   if (auto* writer = std::get_if<Writer>(&saved)) ... else ...   // the second return is in a restored process
//
// An image holds memory only. All else (threads, descriptors, timers) is noted in memory before the image is made, and
// put back by this same code once the restorer has rebuilt the memory and jumped into it. So an image needs nothing of
// a later Belay but a restorer that reads its format.
#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "base/fd.h"
#include "snapshot/range.h"

namespace belay::snapshot {

// Once, on any thread, after the agent thread has been created.
void set_up();

// Moves a descriptor of Belay's own to a high number, close-on-exec, so that the application gets the numbers it would
// get without Belay. The kernel takes milliseconds to grow the descriptor table of a process that has threads, so the
// first call belongs before the agent thread is created.
Fd set_aside(Fd fd);

// While it lives, every other thread is parked in a signal handler, and none holds the private heap's lock. They may
// hold any lock of libc's: the agent must not use malloc, stdio, dlopen, pthread_create or the like meanwhile.
class Pause {
 public:
  // Threads whose control block lies in `foreign`, and those listed, are never signalled. Neither they nor that memory
  // exist after a restore. Throws a Failure, with all threads running again, if one does not stop in time.
  explicit Pause(std::vector<Range> foreign, const std::vector<int>& foreign_threads = {},
                 std::chrono::milliseconds patience = std::chrono::seconds(30));
  Pause(const Pause&) = delete;
  Pause& operator=(const Pause&) = delete;
  ~Pause();

  const std::vector<Range>& foreign() const { return foreign_; }

 private:
  std::vector<Range> foreign_;
};

struct SaveOptions {
  std::string image;    // a folder to create; its parent exists
  std::string base;     // an earlier image of this process, whose unchanged pages are kept; or empty
  std::string objects;  // the job's folder of programs and libraries; created if missing
  std::uint64_t checkpoint = 0;
  bool in_place = false;                  // the process will not go on, so a copy-on-write clone gains nothing
  int ranks_on_host = 1;                  // how many processes like this one may clone themselves at the same time
  std::vector<Range> excluded_memory;     // whole pages; they come back as PROT_NONE reservations
  std::vector<Range> blank_memory;        // anonymous, and of no more use; the whole pages in it come back as zeros
  std::vector<int> excluded_descriptors;  // they come back closed: release() their Fd, or a reused number gets closed
  std::vector<std::string> also_sync;     // made durable with the image, as are the files open for writing
  bool durable = true;                    // else nothing is synced
  std::string checkpointer;               // a program that saves the process instead; see external.h
};

// The process that writes an image. It dies with the agent thread, or with this object. One exists at a time.
class Writer {
 public:
  struct State;
  explicit Writer(std::unique_ptr<State> state);
  Writer(Writer&&) noexcept;
  Writer& operator=(Writer&&) noexcept;
  ~Writer();

  // Polls as POLLHUP when the writer has ended.
  int fd() const;
  // Whether the process maps a file together with others on its host. On two hosts they would miss each other's stores.
  bool needs_neighbours() const;
  // Waits until the image is whole and synced, and returns the bytes that it added to the disk. Or throws a Failure.
  std::uint64_t result();

 private:
  std::unique_ptr<State> state_;
};

struct Restored {
  std::string handoff;  // as given to the restorer
};

using Saved = std::variant<Writer, Restored>;

// Freezes the process's state, or throws a Failure that names what cannot be saved and leaves the process unharmed.
// After either return the threads stay parked until `pause` is destroyed.
Saved save(Pause& pause, const SaveOptions& options);

}  // namespace belay::snapshot
