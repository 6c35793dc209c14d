// The MPI_Abi_* calls. Belay's Fortran datatypes are built in, with gfortran's sizes and truth values, so a Fortran
// layer can confirm those but not change them.

#include <cstring>

#include "mpi/api.h"
#include "mpi/core/error.h"
#include "mpi/info/info.h"

namespace belay::mpi {
namespace {

constexpr Hints::Known kFortranFacts[] = {
    {"mpi_logical_size", "4"},
    {"mpi_integer_size", "4"},
    {"mpi_real_size", "4"},
    {"mpi_double_precision_size", "8"},
    {"mpi_logical1_supported", "true"},
    {"mpi_logical2_supported", "true"},
    {"mpi_logical4_supported", "true"},
    {"mpi_logical8_supported", "true"},
    {"mpi_logical16_supported", "true"},
    {"mpi_integer1_supported", "true"},
    {"mpi_integer2_supported", "true"},
    {"mpi_integer4_supported", "true"},
    {"mpi_integer8_supported", "true"},
    {"mpi_integer16_supported", "true"},
    {"mpi_real2_supported", "true"},
    {"mpi_real4_supported", "true"},
    {"mpi_real8_supported", "true"},
    {"mpi_real16_supported", "true"},
    {"mpi_complex4_supported", "true"},
    {"mpi_complex8_supported", "true"},
    {"mpi_complex16_supported", "true"},
    {"mpi_complex32_supported", "true"},
    {"mpi_double_complex_supported", "true"},
};

// The leading bytes of each serve for every size of LOGICAL.
constexpr char kFortranTrue[16] = {1};
constexpr char kFortranFalse[16] = {};

void check_logicals(int size, const void* logical_true, const void* logical_false) {
  if (size < 1 || size > 16 || (size & (size - 1)) != 0) error(MPI_ERR_ARG, "no LOGICAL has {} bytes", size);
  if (!logical_true) null_argument("logical_true");
  if (!logical_false) null_argument("logical_false");
}

}  // namespace

void api::Abi_get_version(int* abi_major, int* abi_minor) {
  required(abi_major, "abi_major") = MPI_ABI_VERSION;
  required(abi_minor, "abi_minor") = MPI_ABI_SUBVERSION;
}

void api::Abi_get_info(MPI_Info* info) {
  MPI_Info& result = required(info, "info");
  Hints sizes;
  sizes.set("mpi_aint_size", std::to_string(sizeof(MPI_Aint)));
  sizes.set("mpi_count_size", std::to_string(sizeof(MPI_Count)));
  sizes.set("mpi_offset_size", std::to_string(sizeof(MPI_Offset)));
  result = sizes.publish();
}

void api::Abi_get_fortran_info(MPI_Info* info) {
  MPI_Info& result = required(info, "info");
  result = Hints().with_presets(kFortranFacts).publish();
}

void api::Abi_set_fortran_info(MPI_Info info) {
  const Hints& given = Info::from(info).hints;
  for (const auto& [key, fact] : kFortranFacts)
    if (const std::string* value = given.find(key); value && std::string_view(key).ends_with("_size") && *value != fact)
      error(MPI_ERR_ABI, "{} is {} in this library and cannot be {}", key, fact, *value);
}

void api::Abi_get_fortran_booleans(int logical_size, void* logical_true, void* logical_false, int* is_set) {
  check_logicals(logical_size, logical_true, logical_false);
  required(is_set, "is_set") = 1;
  std::memcpy(logical_true, kFortranTrue, logical_size);
  std::memcpy(logical_false, kFortranFalse, logical_size);
}

void api::Abi_set_fortran_booleans(int logical_size, void* logical_true, void* logical_false) {
  check_logicals(logical_size, logical_true, logical_false);
  if (std::memcmp(logical_true, kFortranTrue, logical_size) != 0 ||
      std::memcmp(logical_false, kFortranFalse, logical_size) != 0)
    error(MPI_ERR_ABI, ".TRUE. is 1 and .FALSE. is 0 in this library, and that cannot be changed");
}

}  // namespace belay::mpi
