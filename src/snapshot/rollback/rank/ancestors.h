// A process that a rank starts, as by system("mv a b"), has this library preloaded too. It finds the rank's interval
// among the open files of its ancestors, and keeps a log of its own there. A rank with children cannot be checkpointed,
// so the interval lasts as long as they do, unless they have been left in the background.
#pragma once

#include <optional>
#include <string>

namespace belay::snapshot::rollback {

// The interval's folder. None if there is no interval, or if belay-follow keeps this process's log.
std::optional<std::string> find_interval(bool may_be_own);

}  // namespace belay::snapshot::rollback
