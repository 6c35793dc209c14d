#pragma once

// Symbols are hidden unless marked. Only MPI's, Belay's own (belay_*) and interposed libc calls may be.
#define BELAY_EXPORT extern "C" __attribute__((visibility("default")))
