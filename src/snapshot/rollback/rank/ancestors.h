// A process that a rank starts, as by system("mv a b"), has this library preloaded too. It finds the rank's interval
// among the open files of its ancestors, and keeps a log of its own there. A rank with children cannot be checkpointed,
// so the interval lasts as long as they do.
#pragma once

#include <memory>

#include "snapshot/rollback/undo/recorder.h"

namespace belay::snapshot::rollback {

// Null if no ancestor is in an interval.
std::unique_ptr<Recorder> join_ancestors_interval();

}  // namespace belay::snapshot::rollback
