// The common blocks behind MPI_IN_PLACE and its kin in Belay's own Fortran interfaces, whose status is the standard's.
#include <initializer_list>

#include "abi/fortran/arguments.h"

namespace belay::abi {
namespace {

using FortranStatus = int[MPI_F_STATUS_SIZE];

// A compiler or an option such as -fno-underscoring may spell a block's name in another way. The program then defines
// that name.
Sentinel common_block(const void* usual, std::initializer_list<const void*> respelt) {
  for (const void* block : respelt)
    if (block) return {block, usual};
  return {usual, usual};
}

}  // namespace

// NOLINTNEXTLINE(bugprone-macro-parentheses): a declaration
#define BELAY_RESPELT(variable, symbol) extern __attribute__((visibility("default"), weak)) int variable asm(#symbol)
#define BELAY_COMMON(type, name, NAME)             \
  BELAY_VARIABLE(type, name, belay_##name##_);     \
  BELAY_RESPELT(name##_bare, belay_##name);        \
  BELAY_RESPELT(name##_doubled, belay_##name##__); \
  BELAY_RESPELT(name##_capitals, BELAY_##NAME)
#define BELAY_SENTINEL(name) common_block(&(name), {&name##_bare, &name##_doubled, &name##_capitals})

BELAY_COMMON(int, bottom, BOTTOM);
BELAY_COMMON(int, in_place, IN_PLACE);
BELAY_COMMON(int, buffer_automatic, BUFFER_AUTOMATIC);
BELAY_COMMON(int, unweighted, UNWEIGHTED);
BELAY_COMMON(int, weights_empty, WEIGHTS_EMPTY);
BELAY_COMMON(FortranStatus, status_ignore, STATUS_IGNORE);
BELAY_COMMON(FortranStatus, statuses_ignore, STATUSES_IGNORE);
BELAY_VARIABLE(int, errcodes_ignore, belay_errcodes_ignore_);
BELAY_VARIABLE(char, argv_null, belay_argv_null_);
BELAY_VARIABLE(char, argvs_null, belay_argvs_null_);
BELAY_VARIABLE(FortranStatus, f08_status_ignore, belay_f08_status_ignore_);
BELAY_VARIABLE(FortranStatus, f08_statuses_ignore, belay_f08_statuses_ignore_);

const Sentinels kSentinels = {
    .bottom = BELAY_SENTINEL(bottom),
    .in_place = BELAY_SENTINEL(in_place),
    .automatic = BELAY_SENTINEL(buffer_automatic),
    .status_ignore = {BELAY_SENTINEL(status_ignore).classic, f08_status_ignore},
    .statuses_ignore = {BELAY_SENTINEL(statuses_ignore).classic, f08_statuses_ignore},
    .unweighted = BELAY_SENTINEL(unweighted),
    .weights_empty = BELAY_SENTINEL(weights_empty),
};

BELAY_STATUS_SENTINELS_FOR_C(status_ignore, statuses_ignore, f08_status_ignore, f08_statuses_ignore);

}  // namespace belay::abi
