// Makes a system call of this process's with the notes that it needs. All return as libc does.
#pragma once

#include "snapshot/rollback/undo/calls.h"

namespace belay::snapshot::rollback {

// Not a cancellation point.
long noted_call(const Call& call);

template <class... Args>
int noted(long number, Args... arguments) {
  return static_cast<int>(noted_call(Call::of(number, arguments...)));
}

// Only the notes, for a change that can be made twice with one result. Returns false with errno set.
bool note_before(const Call& call);

// `open` does what the call would, and returns a descriptor or -1. It is not guarded: it may wait for the other end of
// a FIFO, or use malloc.
int open_with_notes(const Call& call, Borrowed<int> open);

}  // namespace belay::snapshot::rollback
