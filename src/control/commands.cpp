#include "control/commands.h"

#include <unistd.h>

namespace belay::control {

std::string coordinator_prefix() { return "belay-job-" + std::to_string(geteuid()) + "-"; }

}  // namespace belay::control
