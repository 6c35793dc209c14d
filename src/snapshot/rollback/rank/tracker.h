// What a process knows about its changes to files: the interval that it is in, and what is not synced yet. The
// interposers come here, from any thread and from signal handlers.
//
// A checkpoint may fall between a note and its change. For a change that can be made twice with one result, such as a
// write, that does no harm: the restored thread makes it again. The others are made inside guarded(), where no thread
// is parked.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>

#include "snapshot/rollback/undo/calls.h"

namespace belay::snapshot::rollback {

// Calls `note` if an interval is open, makes its notes durable, and then calls `act`, all with signals blocked and no
// other thread doing the same. `act` returns as a system call does, and this as libc does. If the notes cannot be
// written it says so and fails without acting.
long guarded(Borrowed<void, Recorder&> note, Borrowed<long> act);

// The same for a change that is made afterwards, since it may block. Returns false with errno set.
bool note_first(Borrowed<void, Recorder&> note);

// False when guarded() would certainly note nothing.
bool may_be_noting();
// False in a child process that has not looked for an interval yet.
bool is_noting();
// Differs between any two intervals.
std::uint32_t interval_number();

// For `act`. They keep the list of what the next checkpoint must sync; a path's folder is synced with it.
void note_unsynced(const std::string& path);
void note_removed(const std::string& path);
void note_moved(const std::string& from, const std::string& to);
// For `act` too. The file has just been opened for writing; `created` if it did not exist before this interval.
void note_opened(int fd, bool created);

// False in a child of vfork(), which shares this memory but not the descriptors, and only ever execs.
bool is_tracked_process();
// Belay's own, which the application must not close.
bool is_interval_descriptor(int fd);

}  // namespace belay::snapshot::rollback
