// Stores to a shared mapping of a file cannot be seen. So all that one covers is noted when it becomes writable, and
// one that is writable at a checkpoint is saved in the image.
#pragma once

#include <string>
#include <vector>

#include "snapshot/rollback/undo/recorder.h"

namespace belay::snapshot::rollback {

// At the start of an interval. Returns their paths.
std::vector<std::string> note_mapped_files(Recorder& recorder);

}  // namespace belay::snapshot::rollback
