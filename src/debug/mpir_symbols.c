// Compiled with full debug information, from which a debugger learns the table's type.
#include "debug/mpir_symbols.h"

MPIR_PROCDESC* volatile MPIR_proctable;
volatile int MPIR_proctable_size;
volatile int MPIR_being_debugged;
volatile int MPIR_debug_state;
char MPIR_executable_path[512];
char MPIR_server_arguments[1024];
char MPIR_attach_fifo[256];
int MPIR_i_am_starter = 1;
int MPIR_partial_attach_ok = 1;
int MPIR_acquired_pre_main = 1;

__attribute__((noinline)) void MPIR_Breakpoint(void) { __asm__ volatile("" ::: "memory"); }
