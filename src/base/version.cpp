#include "base/version.h"

namespace belay {

const char* version() { return BELAY_VERSION; }

}  // namespace belay
