/* What Belay offers a program beyond MPI. It needs no library, so the program may be built with any MPI's compiler. */
#ifndef BELAY_H
#define BELAY_H

#include <string.h>

#ifdef __cplusplus
extern "C" {
#endif

__attribute__((weak, visibility("default"))) void belay_debug_hold(const char* reason, size_t length, int all);

/* Stops this rank, or every rank if `all` is not 0, and tells the user why and how to attach a debugger. Returns when
 * the rank is released; at once before MPI_Init, or without `belay run`.
 *
 * In Fortran, with Belay's mpifort: call MPIX_Debug_hold("reason", .false.) */
static __inline__ void MPIX_Debug_hold(const char* reason, int all) {
  if (belay_debug_hold) belay_debug_hold(reason, reason ? strlen(reason) : 0, all);
}

#ifdef __cplusplus
}
#endif

#endif
