// The variables behind MPI_IN_PLACE and its kin in MPICH's Fortran interfaces. The common blocks belong to mpif.h and
// the mpi module, the rest to mpi_f08.
#include "abi/fortran/arguments.h"

namespace belay::abi {

using FortranStatus = int[5];
struct FirstCommon {
  int bottom, in_place;
  FortranStatus status_ignore;
};
struct SecondCommon {
  FortranStatus statuses_ignore;
  int errcodes_ignore;
};
using ArgumentsCommon = char[2];

BELAY_VARIABLE(FirstCommon, first_common, mpipriv1_);
BELAY_VARIABLE(SecondCommon, second_common, mpipriv2_);
BELAY_VARIABLE(ArgumentsCommon, arguments_common, mpiprivc_);
BELAY_VARIABLE(int, unweighted_common, mpifcmb5_);
BELAY_VARIABLE(int, weights_empty_common, mpifcmb9_);
BELAY_VARIABLE(int, automatic_common, mpifcmba_);

BELAY_VARIABLE(int, f08_bottom, MPIR_F08_MPI_BOTTOM);
BELAY_VARIABLE(int, f08_in_place, MPIR_F08_MPI_IN_PLACE);
BELAY_VARIABLE(FortranStatus, f08_status_ignore, MPIR_F08_MPI_STATUS_IGNORE_OBJ);
BELAY_VARIABLE(FortranStatus, f08_statuses_ignore, MPIR_F08_MPI_STATUSES_IGNORE_OBJ);
BELAY_VARIABLE(int, f08_automatic, __mpi_f08_link_constants_MOD_mpi_buffer_automatic);
BELAY_VARIABLE(int, f08_unweighted, __mpi_f08_link_constants_MOD_mpi_unweighted);
BELAY_VARIABLE(int, f08_weights_empty, __mpi_f08_link_constants_MOD_mpi_weights_empty);
BELAY_VARIABLE(int, f08_errcodes_ignore, __mpi_f08_link_constants_MOD_mpi_errcodes_ignore);
BELAY_VARIABLE(char, f08_argv_null, __mpi_f08_link_constants_MOD_mpi_argv_null);
BELAY_VARIABLE(char, f08_argvs_null, __mpi_f08_link_constants_MOD_mpi_argvs_null);

const Sentinels kSentinels = {
    .bottom = {&first_common.bottom, &f08_bottom},
    .in_place = {&first_common.in_place, &f08_in_place},
    .automatic = {&automatic_common, &f08_automatic},
    .status_ignore = {first_common.status_ignore, f08_status_ignore},
    .statuses_ignore = {second_common.statuses_ignore, f08_statuses_ignore},
    .unweighted = {&unweighted_common, &f08_unweighted},
    .weights_empty = {&weights_empty_common, &f08_weights_empty},
};

BELAY_STATUS_SENTINELS_FOR_C(first_common.status_ignore, second_common.statuses_ignore, f08_status_ignore,
                             f08_statuses_ignore);

}  // namespace belay::abi
