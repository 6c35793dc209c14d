// What the process knows about each of its descriptors, so that most writes need no lock and no note, and so that a
// file which changes with no write seen comes under suspicion (undo/unseen.h). For any thread, and for signal handlers.
#pragma once

#include <set>
#include <string>

#include "snapshot/rollback/undo/calls.h"

namespace belay::snapshot::rollback {

// In a new process.
void start_watching_descriptors();

// The descriptor has just been opened for writing. Returns whether it is a file's.
bool watch_descriptor(int fd);
void before_close(int fd);
void after_fcntl(int command, int result);
// The number now stands for another file, or will.
void forget_descriptor(int fd);
// What has been noted no longer holds.
void forget_all_descriptors();

// They bracket a write of `bytes` at `offset`. Once a descriptor is known, most appends cost no system call or one
// lseek(). If the first returns false it has set errno, and the write and the second must not follow.
bool begin_write(int fd, off_t offset, std::size_t bytes);
void end_write(int fd, off_t offset);
// From now on a write may be under way at any time.
void expect_late_writes(int fd);

template <class Write>
ssize_t write_with_notes(int fd, off_t offset, std::size_t bytes, Write write) {
  if (!begin_write(fd, offset, bytes)) return -1;
  const ssize_t written = write();
  end_write(fd, offset);
  return written;
}

// At the start of an interval, while the application's threads are parked. Returns the files that are open for writing.
std::set<std::string> note_open_files(Recorder& recorder);

}  // namespace belay::snapshot::rollback
