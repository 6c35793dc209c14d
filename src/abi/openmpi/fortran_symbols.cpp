// The variables behind MPI_IN_PLACE and its kin, which Open MPI's three Fortran interfaces share.
#include "abi/fortran/arguments.h"

namespace belay::abi {

using FortranStatus = int[6];

BELAY_VARIABLE(int, bottom, mpi_fortran_bottom_);
BELAY_VARIABLE(int, in_place, mpi_fortran_in_place_);
BELAY_VARIABLE(int, buffer_automatic, mpi_fortran_buffer_automatic_);
BELAY_VARIABLE(int, unweighted, mpi_fortran_unweighted_);
BELAY_VARIABLE(int, weights_empty, mpi_fortran_weights_empty_);
BELAY_VARIABLE(int, errcodes_ignore, mpi_fortran_errcodes_ignore_);
BELAY_VARIABLE(char, argv_null, mpi_fortran_argv_null_);
BELAY_VARIABLE(char, argvs_null, mpi_fortran_argvs_null_);
BELAY_VARIABLE(FortranStatus, status_ignore, mpi_fortran_status_ignore_);
BELAY_VARIABLE(FortranStatus, statuses_ignore, mpi_fortran_statuses_ignore_);

const Sentinels kSentinels = {
    .bottom = {&bottom, &bottom},
    .in_place = {&in_place, &in_place},
    .automatic = {&buffer_automatic, &buffer_automatic},
    .status_ignore = {status_ignore, status_ignore},
    .statuses_ignore = {statuses_ignore, statuses_ignore},
    .unweighted = {&unweighted, &unweighted},
    .weights_empty = {&weights_empty, &weights_empty},
};

BELAY_STATUS_SENTINELS_FOR_C(status_ignore, statuses_ignore, status_ignore, statuses_ignore);

}  // namespace belay::abi
