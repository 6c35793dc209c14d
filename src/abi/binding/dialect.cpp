#include "abi/binding/dialect.h"

namespace belay::abi {
namespace {

constexpr int kNoSuchBit = 1 << 30;

using Side = int ValuePair::*;

int translate(Family family, int value, Side from, Side to) {
  const FamilyTable& table = kDialect.families[static_cast<int>(family)];
  if (family == Family::amode || family == Family::assertion) {
    int bits = 0;
    for (const ValuePair& pair : table) {
      if (value & pair.*from) bits |= pair.*to;
      value &= ~(pair.*from);
    }
    return value ? bits | kNoSuchBit : bits;
  }
  for (const ValuePair& pair : table)
    if (pair.*from == value) return pair.*to;
  for (const ValuePair& pair : table)
    if (pair.*to == value) return kNoSuchValue;
  return value;
}

// Error codes that the program or the core added keep their distance from MPI_ERR_LASTCODE.
int shifted_code(int code, int last_before, int last_after) {
  return static_cast<int>(static_cast<unsigned>(code - last_before) + last_after);
}

}  // namespace

int lookup_standard(Family family, int foreign) {
  const int last = kDialect.limits.err_lastcode;
  if (family == Family::error && foreign >= last) return shifted_code(foreign, last, MPI_ERR_LASTCODE);
  return translate(family, foreign, &ValuePair::foreign, &ValuePair::standard);
}

int lookup_foreign(Family family, int standard) {
  if (family == Family::error && standard >= MPI_ERR_LASTCODE)
    return shifted_code(standard, MPI_ERR_LASTCODE, kDialect.limits.err_lastcode);
  return translate(family, standard, &ValuePair::standard, &ValuePair::foreign);
}

MPI_Offset standard_displacement(MPI_Offset foreign) {
  if (foreign == kDisplacementCurrent) return MPI_DISPLACEMENT_CURRENT;
  return foreign == MPI_DISPLACEMENT_CURRENT ? kNoSuchValue : foreign;
}

MPI_Status load_status_with_error(const int* foreign) {
  MPI_Status status = load_status(foreign);
  status.MPI_ERROR = standard_value(Family::error, foreign[kDialect.limits.f_error]);
  return status;
}

int copy_status(const int* from, int* to) {
  if (!from || !to) return foreign_error(MPI_ERR_ARG);
  std::memmove(to, from, kDialect.limits.f_status_size * sizeof(int));
  return MPI_SUCCESS;
}

}  // namespace belay::abi
