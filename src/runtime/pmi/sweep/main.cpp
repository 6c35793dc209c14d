// belay-sweep FOLDER: clears a world's scratch folder once nobody holds it. See scratch.h.
#include <unistd.h>

#include "base/error.h"
#include "runtime/pmi/scratch.h"

int main(int argc, char** argv) {
  if (argc != 2 || !belay::runtime::pmi::is_scratch(argv[1]) || chdir("/") != 0) {
    belay::report("this program is a part of Belay and does nothing by itself");
    return 2;
  }
  belay::runtime::pmi::clear_if_abandoned(argv[1], belay::runtime::pmi::Wait::kYes);
}
