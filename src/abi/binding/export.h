#pragma once

#include "base/export.h"

// Another exported name for a function of this file. It is weak, so that a profiler may define it.
#define BELAY_ALIAS(alias, target) asm(".weak " #alias "\n.set " #alias ", " #target)

// Begins the definition of an exported variable whose name may be a macro of mpi.h or no C++ name at all. The program
// may hold a copy of it or define it as a common block; all code then uses that one. The alignment is a common block's.
#define BELAY_VARIABLE(type, variable, symbol)                              \
  extern __attribute__((visibility("default"))) type variable asm(#symbol); \
  alignas(32) type variable  // NOLINT(bugprone-macro-parentheses)

// The build defines BELAY_HOT for the bindings on the message path, whose translations are then inlined.
#ifdef BELAY_HOT
#define BELAY_BINDING [[gnu::flatten]]
#else
#define BELAY_BINDING
#endif
