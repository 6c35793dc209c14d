// The common blocks behind MPI_IN_PLACE and its kin in Belay's own Fortran interfaces, whose status is the standard's.
#include "abi/fortran/arguments.h"

namespace belay::abi {

using FortranStatus = int[MPI_F_STATUS_SIZE];

BELAY_VARIABLE(int, bottom, belay_bottom_);
BELAY_VARIABLE(int, in_place, belay_in_place_);
BELAY_VARIABLE(int, buffer_automatic, belay_buffer_automatic_);
BELAY_VARIABLE(int, unweighted, belay_unweighted_);
BELAY_VARIABLE(int, weights_empty, belay_weights_empty_);
BELAY_VARIABLE(int, errcodes_ignore, belay_errcodes_ignore_);
BELAY_VARIABLE(char, argv_null, belay_argv_null_);
BELAY_VARIABLE(char, argvs_null, belay_argvs_null_);
BELAY_VARIABLE(FortranStatus, status_ignore, belay_status_ignore_);
BELAY_VARIABLE(FortranStatus, statuses_ignore, belay_statuses_ignore_);
BELAY_VARIABLE(FortranStatus, f08_status_ignore, belay_f08_status_ignore_);
BELAY_VARIABLE(FortranStatus, f08_statuses_ignore, belay_f08_statuses_ignore_);

const Sentinels kSentinels = {
    .bottom = {&bottom, &bottom},
    .in_place = {&in_place, &in_place},
    .automatic = {&buffer_automatic, &buffer_automatic},
    .status_ignore = {status_ignore, f08_status_ignore},
    .statuses_ignore = {statuses_ignore, f08_statuses_ignore},
    .unweighted = {&unweighted, &unweighted},
    .weights_empty = {&weights_empty, &weights_empty},
};

BELAY_STATUS_SENTINELS_FOR_C(status_ignore, statuses_ignore, f08_status_ignore, f08_statuses_ignore);

}  // namespace belay::abi
