// What MPICH's C library exports besides the functions of the API table.
#include "abi/mpich/c_abi.h"

namespace belay::abi {

// A status begins with the low half of the byte count, then the high half shifted over the cancelled bit.
Transfer load_transfer(const int* status) {
  const auto high = static_cast<std::uint32_t>(status[1]);
  return {std::uint64_t{high >> 1} << 32 | static_cast<std::uint32_t>(status[0]), (high & 1) != 0};
}

void store_transfer(Transfer transfer, int* status) {
  status[0] = static_cast<int>(transfer.bytes);
  status[1] = static_cast<int>(transfer.bytes >> 32 << 1 | transfer.cancelled);
}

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
