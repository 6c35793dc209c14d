// The guest's main program: `belay-guest ADDRESS`. It brings in a libc, and hands its dynamic linker to the function at
// that address in the host. All else is the host's, so an image that is older than this program still works with it.
#include <dlfcn.h>

#include <cstdio>
#include <cstdlib>

#include "guest/guest.h"

int main(int argc, char** argv) {
  if (argc != 2 || !belay::guest::in_arena(reinterpret_cast<std::uintptr_t>(&argc))) {
    std::fputs("belay: this program is a part of Belay and does nothing by itself\n", stderr);
    return 2;
  }
  static const belay::guest::Linker linker{dlopen, dlsym, dlerror};
  reinterpret_cast<void (*)(const belay::guest::Linker*)>(std::strtoul(argv[1], nullptr, 16))(&linker);
}
