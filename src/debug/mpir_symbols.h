// The names and types are the MPI Forum's. They are exported, so that a stripped launcher still has them.
#pragma once

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

typedef struct MPIR_PROCDESC {
  char* host_name;
  char* executable_name;
  int pid;
} MPIR_PROCDESC;

enum { MPIR_NULL, MPIR_DEBUG_SPAWNED };

extern MPIR_PROCDESC* volatile MPIR_proctable;
extern volatile int MPIR_proctable_size;
extern volatile int MPIR_being_debugged;
extern volatile int MPIR_debug_state;
extern char MPIR_executable_path[512];
extern char MPIR_server_arguments[1024];
extern char MPIR_attach_fifo[256];

// These say something by being there.
extern int MPIR_i_am_starter;
extern int MPIR_partial_attach_ok;
extern int MPIR_acquired_pre_main;

void MPIR_Breakpoint(void);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
