#pragma once

#include <cstddef>
#include <cstdint>

namespace belay::mpi {

// How the bits of a predefined type are to be read. Types with the same scalar share their reduction kernels.
enum class Scalar : std::uint8_t {
  none,  // derived types, markers, MPI_PACKED
  int8,
  int16,
  int32,
  int64,
  int128,
  uint8,
  uint16,
  uint32,
  uint64,
  logical8,
  logical16,
  logical32,
  logical64,
  logical128,
  real16,
  real32,
  real64,
  real128,
  long_double,
  complex16,  // complex types go by the size of one part
  complex32,
  complex64,
  complex128,
  long_double_complex,
  short_int,
  int_int,
  long_int,
  float_int,
  double_int,
  long_double_int,
  float_float,
  double_double,
};

inline constexpr std::size_t kScalars = static_cast<std::size_t>(Scalar::double_double) + 1;

// Two for a complex number, else one.
constexpr int parts_of(Scalar scalar) {
  return scalar >= Scalar::complex16 && scalar <= Scalar::long_double_complex ? 2 : 1;
}

}  // namespace belay::mpi
