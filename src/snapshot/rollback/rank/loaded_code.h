// The program or a library may make system calls itself, as Go and liburing do, and no interposer sees those. So the
// code is read, once, and a process that has such code is treated as one with an io_uring (undo/calls.h).
#pragma once

#include "snapshot/rollback/undo/recorder.h"

namespace belay::snapshot::rollback {

// At the start of a log, for the holder of the lock on it.
void note_loaded_code(Recorder& recorder);

}  // namespace belay::snapshot::rollback
