// Lets another checkpoint package save the process, which by then has no guest and shares no memory.
//
// The package's program is started outside the process's tree, as `PROGRAM dump`. It holds Belay's own descriptors
// while the process is saved without them. Its standard input has these words, each ended by a NUL:
//
//   the process id, the image's folder, the checkpoint id, the inodes of the three standard streams, paths to sync...
//
// It answers on its standard output, a pipe. First comes "ready PID"; the process then closes those descriptors and
// sends it SIGUSR1. Then comes one of these, and the program ends when the pipe is closed.
//
//   "saved BYTES", "failed WHY"
//   "restored HANDOFF"             from the pipe that the restorer has put in that one's place
#pragma once

#include "snapshot/snapshot.h"

namespace belay::snapshot {

Saved save_externally(const SaveOptions& options);

}  // namespace belay::snapshot
