#pragma once

namespace belay {

// The release, as "MAJOR.MINOR.PATCH".
const char* version();

}  // namespace belay
