// A daemon that is killed cannot clean up, so each has a keeper: a parent that only waits. It inherits whatever the
// daemon or a rank leaves behind, and ends all of it when the daemon has gone. It also holds the daemon's link open
// until then, so that a parent which sees the link close knows that the host is clear.
#pragma once

#include <csignal>
#include <functional>

#include "base/fd.h"

namespace belay::runtime {

// What the daemon gets if its keeper dies.
inline constexpr int kKeeperDied = SIGPWR;

// Returns in the daemon only. The keeper closes `unwanted`, and calls `clear_up` when the daemon has gone.
void fork_from_keeper(Fd& unwanted, const std::function<void()>& clear_up);

// For a daemon whose keeper has died, before it kills its ranks: it now inherits what they leave behind.
void take_over_from_keeper();

// Kills what this process has inherited, and waits for it.
void end_descendants();

}  // namespace belay::runtime
