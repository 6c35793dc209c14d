// Takes the place of the product's definitions, by coming first in the link.
#include "base/version.h"
#include "rank/fingerprint.h"

namespace belay {

const char* version() { return "0.0.1"; }
const char* fingerprint() { return "other"; }

// The linker puts this section before all other code.
asm(R"(.pushsection .text.unlikely, "axR"; .zero 12345; .popsection)");

}  // namespace belay
