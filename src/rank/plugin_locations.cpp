// The variables through which a debugger finds the plug-in that reads this rank's queues and handles.
#include <dlfcn.h>

#include <climits>
#include <string>

#include "base/export.h"
#include "base/path.h"
#include "rank/debugging.h"

extern "C" {
#pragma GCC visibility push(default)
char MPIR_dll_name[PATH_MAX];
// Null until the list, which ends with a null, is whole.
const char** mpimsgq_dll_locations = nullptr;
const char** mpidbg_dll_locations = nullptr;
#pragma GCC visibility pop
}

// For a debugger to break on.
BELAY_EXPORT __attribute__((noinline)) void belay_dll_locations_changed() { asm volatile("" ::: "memory"); }

namespace belay::rank {

void publish_plugin() {
  static const char* locations[] = {MPIR_dll_name, nullptr};
  Dl_info library{};
  if (dladdr(static_cast<void*>(locations), &library) == 0) return;
  (parent_path(absolute_path(library.dli_fname)) + "/libbelay-debugger.so").copy(MPIR_dll_name, PATH_MAX - 1);
  for (const char*** list : {&mpimsgq_dll_locations, &mpidbg_dll_locations}) {
    __atomic_store_n(list, static_cast<const char**>(locations), __ATOMIC_RELEASE);
  }
  belay_dll_locations_changed();
}

}  // namespace belay::rank
