// What Open MPI's C library exports besides the functions and handles of the tables.
#include "abi/openmpi/c_abi.h"

namespace belay::abi {

Handle object_slots[1 << kObjectSlotBits];
static_assert(std::size(object_slots) > kPredefinedHandles);

namespace {

[[gnu::constructor]] void fill_object_slots() {
  for (const Handle object : kPredefinedObjects)
    if (object) slot_of(object) = object;
}

}  // namespace

// Datatypes that no MPI standard has. A program may name them; using one is MPI_ERR_TYPE.
BELAY_VARIABLE(PredefinedObject, short_complex, ompi_mpi_c_short_float_complex) = {};
BELAY_VARIABLE(PredefinedObject, complex_pair, ompi_mpi_2cplex) = {};
BELAY_VARIABLE(PredefinedObject, double_complex_pair, ompi_mpi_2dblcplex) = {};

BELAY_EXPORT int OMPI_C_MPI_DUP_FN(Handle, int, void*, void* in, void* out, int* flag) {
  return duplicate_attribute(in, out, flag);
}
BELAY_EXPORT int OMPI_C_MPI_NULL_COPY_FN(Handle, int, void*, void*, void*, int* flag) {
  *flag = 0;
  return MPI_SUCCESS;
}
BELAY_EXPORT int OMPI_C_MPI_NULL_DELETE_FN(Handle, int, void*, void*) { return MPI_SUCCESS; }

#define BELAY_ATTRIBUTE_FUNCTIONS(KIND)                                   \
  BELAY_ALIAS(OMPI_C_MPI_##KIND##_DUP_FN, OMPI_C_MPI_DUP_FN);             \
  BELAY_ALIAS(OMPI_C_MPI_##KIND##_NULL_COPY_FN, OMPI_C_MPI_NULL_COPY_FN); \
  BELAY_ALIAS(OMPI_C_MPI_##KIND##_NULL_DELETE_FN, OMPI_C_MPI_NULL_DELETE_FN)
BELAY_ATTRIBUTE_FUNCTIONS(COMM);
BELAY_ATTRIBUTE_FUNCTIONS(TYPE);
BELAY_ATTRIBUTE_FUNCTIONS(WIN);

// For the C++ library.
BELAY_EXPORT int belay_openmpi_error(int standard) { return foreign_error(standard); }
BELAY_EXPORT int belay_standard_error(int foreign) { return standard_value(Family::error, foreign); }

BELAY_EXPORT int MPIX_Query_cuda_support() { return 0; }
BELAY_ALIAS(MPIX_Query_rocm_support, MPIX_Query_cuda_support);

}  // namespace belay::abi
