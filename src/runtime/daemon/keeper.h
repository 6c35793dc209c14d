// A daemon that is killed cannot clean up, so each has a keeper: a parent that only waits. It inherits whatever the
// daemon or a rank leaves behind, and ends all of it when the daemon has gone. It also holds the daemon's link open
// until then, so that a parent which sees the link close knows that the host is clear.
#pragma once

#include <csignal>

#include "base/fd.h"

namespace belay::runtime {

// What the daemon gets if its keeper dies.
inline constexpr int kKeeperDied = SIGPWR;

// Returns in the daemon only. `unwanted` is closed in the keeper.
void fork_from_keeper(Fd& unwanted);

// For a daemon whose keeper has died: the first before it kills its ranks, and the second as the last thing it does.
void take_over_from_keeper();
void end_descendants();

}  // namespace belay::runtime
