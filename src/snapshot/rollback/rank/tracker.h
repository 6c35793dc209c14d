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

#include "snapshot/rollback/undo/recorder.h"

namespace belay::snapshot::rollback {

// A reference to a function object. It has no destructor, so a thread may be cancelled in a frame that holds one.
template <class Result, class... Args>
class Borrowed {
 public:
  template <class Function>
  Borrowed(const Function& function)  // NOLINT(google-explicit-constructor)
      : function_(&function), call_([](const void* erased, Args... arguments) -> Result {
          return (*static_cast<const Function*>(erased))(arguments...);
        }) {}

  Result operator()(Args... arguments) const { return call_(function_, arguments...); }

 private:
  const void* function_;
  Result (*call_)(const void*, Args...);
};

// -1 and errno for minus an error number.
long as_libc_result(long result);

// Calls `note` if an interval is open, makes its notes durable, and then calls `act`, all with signals blocked and no
// other thread doing the same. `act` returns as a system call does, and this as libc does. If the notes cannot be
// written it says so and fails without acting.
long guarded(Borrowed<void, Recorder&> note, Borrowed<long> act);

// False when guarded() would certainly note nothing.
bool may_be_noting();
// Differs between any two intervals.
std::uint32_t interval_number();

// For `act`. They keep the list of what the next checkpoint must sync; a path's folder is synced with it.
void note_unsynced(const std::string& path);
void note_removed(const std::string& path);
void note_moved(const std::string& from, const std::string& to);
// For `act` too. The file has just been opened for writing; `created` if it did not exist before this interval.
void note_opened(int fd, bool created);

// The number now stands for another file, or will, or its flags change.
void forget_descriptor(int fd);
void forget_all_descriptors();
// Belay's own, which the application must not close.
bool is_interval_descriptor(int fd);

// They bracket a write of `bytes` at `offset`. Once a descriptor is known, an append costs no system call or one
// lseek(). If the first returns false it has set errno, and the write and the second must not follow.
inline constexpr off_t kAtPosition = -1;
bool begin_write(int fd, off_t offset, std::size_t bytes);
void end_write(int fd, off_t offset);

}  // namespace belay::snapshot::rollback
