// The calls that MPI-3.0 removed and that are no mere renamings.
#include "mpi/api.h"
#include "mpi/core/error.h"

namespace belay::mpi::api {

void Type_extent(MPI_Datatype datatype, MPI_Aint* extent) {
  MPI_Count lower = 0;
  Type_get_extent(datatype, &lower, extent);
}

void Type_lb(MPI_Datatype datatype, MPI_Aint* displacement) {
  MPI_Count extent = 0;
  Type_get_extent(datatype, displacement, &extent);
}

void Type_ub(MPI_Datatype datatype, MPI_Aint* displacement) {
  MPI_Count lower = 0;
  MPI_Count extent = 0;
  Type_get_extent(datatype, &lower, &extent);
  required(displacement, "displacement") = lower + extent;
}

}  // namespace belay::mpi::api
