// Fortran procedures that call no MPI function: the predefined callbacks, and what the vendors' modules define.
//
// The build includes this once in each library, in the file that gives them the names of table/fortran_symbols.txt.
#pragma once

#include "abi/fortran/arguments.h"

// NOLINTBEGIN(misc-definitions-in-headers)
namespace belay::abi {

BELAY_EXPORT void mpi_comm_dup_fn_(int*, int*, MPI_Aint*, const MPI_Aint* in, MPI_Aint* out, int* flag, int* ierror) {
  *out = *in;
  *flag = 1;
  *ierror = MPI_SUCCESS;
}

BELAY_EXPORT void mpi_dup_fn_(int*, int*, int*, const int* in, int* out, int* flag, int* ierror) {
  *out = *in;
  *flag = 1;
  *ierror = MPI_SUCCESS;
}

BELAY_EXPORT void mpi_null_copy_fn_(int*, int*, void*, void*, void*, int* flag, int* ierror) {
  *flag = 0;
  *ierror = MPI_SUCCESS;
}

BELAY_EXPORT void mpi_null_delete_fn_(int*, int*, void*, void*, int* ierror) { *ierror = MPI_SUCCESS; }

BELAY_EXPORT void mpi_conversion_fn_null_() {}

BELAY_EXPORT void mpi_f_sync_reg_(void*) {}

BELAY_EXPORT void mpi_status_f2f08_(int* from, int* to, int* ierror) {
  const int code = copy_status(fortran_status(from), fortran_status(to));
  if (ierror) *ierror = code;
}

BELAY_EXPORT int belay_handles_equal(const int* left, const int* right) { return *left == *right; }
BELAY_EXPORT int belay_handles_differ(const int* left, const int* right) { return *left != *right; }

#define BELAY_SIZEOF(BYTES)                                               \
  BELAY_EXPORT void belay_sizeof_##BYTES(void*, int* size, int* ierror) { \
    *size = BYTES;                                                        \
    set_ierror(ierror, MPI_SUCCESS);                                      \
  }
BELAY_SIZEOF(1)
BELAY_SIZEOF(2)
BELAY_SIZEOF(4)
BELAY_SIZEOF(8)
BELAY_SIZEOF(16)
BELAY_SIZEOF(32)

}  // namespace belay::abi
// NOLINTEND(misc-definitions-in-headers)
