// Makes the files what a plan says.
#pragma once

#include <string>
#include <vector>

#include "snapshot/rollback/undo/plan.h"

namespace belay::snapshot::rollback {

// Throws a Failure that names the first file that cannot be put back. With `force` such files leave the plan instead,
// and the result says so.
std::vector<std::string> check_plan(Plan& plan, const Request& request);

// First the names, then the contents. Returns what to report.
std::vector<std::string> apply_plan(const Plan& plan, const Request& request);

}  // namespace belay::snapshot::rollback
