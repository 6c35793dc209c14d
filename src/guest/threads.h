// Finds and stops threads that are in the guest. Only the thread that boots and discards it may call these.
#pragma once

#include <vector>

namespace belay::guest {

// In ascending order.
std::vector<int> guest_threads();

// Returns once they are all gone.
void end_guest_threads();

// The guest must be lost already, or the caller would only come back.
void pull_caller_out();

}  // namespace belay::guest
