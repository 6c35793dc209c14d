// What MPICH's C library exports besides the functions of the API table.
#include "abi/mpich/c_abi.h"

namespace belay::abi {

BELAY_VARIABLE(int*, unweighted, MPI_UNWEIGHTED) = MPI_UNWEIGHTED;
BELAY_VARIABLE(int*, weights_empty, MPI_WEIGHTS_EMPTY) = MPI_WEIGHTS_EMPTY;
BELAY_VARIABLE(std::intptr_t, all_pvars, MPI_T_PVAR_ALL_HANDLES) = -1;

BELAY_EXPORT int MPIR_Dup_fn(Handle, int, void*, void* in, void* out, int* flag) {
  return duplicate_attribute(in, out, flag);
}

BELAY_EXPORT int MPIX_GPU_query_support(int, int* supported) {
  *supported = 0;
  return MPI_SUCCESS;
}
BELAY_EXPORT int MPIX_Query_cuda_support() { return 0; }
BELAY_ALIAS(MPIX_Query_hip_support, MPIX_Query_cuda_support);
BELAY_ALIAS(MPIX_Query_ze_support, MPIX_Query_cuda_support);

}  // namespace belay::abi
