#pragma once

namespace belay {

// A hash of the sources that decide what ranks say to each other. The ranks of a job must agree on it.
const char* fingerprint();

}  // namespace belay
