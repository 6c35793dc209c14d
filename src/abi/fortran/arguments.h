// What the Fortran bindings are made of. They serve mpif.h, the mpi module and mpi_f08, in every dialect.
//
// Everything arrives by reference, and the lengths of strings follow the other arguments. An mpi_f08 handle is a
// structure around the integer, so the same code takes both; only there may ierror be absent, which makes it null.
#pragma once

#include "abi/binding/adapters.h"
#include "abi/binding/arguments.h"
#include "abi/binding/export.h"
#include "abi/entries.h"

#pragma GCC visibility push(hidden)
namespace belay::abi {

// Fortran has no pointer constants, so MPI_IN_PLACE and its kin are variables that are known by their addresses.
struct Sentinel {
  const void* classic;
  const void* f08;
  bool is(const void* address) const { return address == classic || address == f08; }
};
struct Sentinels {
  Sentinel bottom, in_place, automatic, status_ignore, statuses_ignore, unweighted, weights_empty;
};
// Each dialect defines this.
extern const Sentinels kSentinels;

// How C code recognises an ignored status that Fortran handed to it.
#define BELAY_STATUS_SENTINELS_FOR_C(one, many, f08_one, f08_many)              \
  BELAY_VARIABLE(int*, c_status_ignore, MPI_F_STATUS_IGNORE) = (one);           \
  BELAY_VARIABLE(int*, c_statuses_ignore, MPI_F_STATUSES_IGNORE) = (many);      \
  BELAY_VARIABLE(int*, c_f08_status_ignore, MPI_F08_STATUS_IGNORE) = (f08_one); \
  BELAY_VARIABLE(int*, c_f08_statuses_ignore, MPI_F08_STATUSES_IGNORE) = (f08_many)

inline void* fortran_buffer(void* buffer) {
  return kSentinels.in_place.is(buffer) ? MPI_IN_PLACE : kSentinels.bottom.is(buffer) ? MPI_BOTTOM : buffer;
}
void* fortran_attached_buffer(void* buffer);
int* fortran_weights(int* weights);
inline int* fortran_status(int* status) {
  return kSentinels.status_ignore.is(status) || kSentinels.statuses_ignore.is(status) ? nullptr : status;
}

inline void set_ierror(int* ierror, int code) {
  if (ierror) *ierror = foreign_error(code);
}

// A position in an array of requests.
struct IndexCodec {
  using Foreign = int;
  using Standard = int;
  static int unset() { return kUnset; }
  static int stride() { return 1; }
  static int load(const int* foreign) { return *foreign - 1; }
  static void store(int standard, int* foreign) {
    if (standard != kUnset) *foreign = standard < 0 ? standard : standard + 1;
  }
};

// An address-sized integer, which MPI-1's calls took as a default one.
struct ShortAddressCodec {
  using Foreign = int;
  using Standard = MPI_Aint;
  static MPI_Aint unset() { return 0; }
  static int stride() { return 1; }
  static MPI_Aint load(const int* foreign) { return *foreign; }
  static void store(MPI_Aint standard, int* foreign) { *foreign = static_cast<int>(standard); }
};

// The size of a string's buffer, in which C counts the terminator.
struct TextSizeCodec {
  using Foreign = int;
  using Standard = int;
  static int unset() { return 0; }
  static int load(const int* foreign) { return *foreign > 0 && *foreign < INT_MAX ? *foreign + 1 : *foreign; }
  static void store(int standard, int* foreign) { *foreign = standard > 0 ? standard - 1 : standard; }
};

enum class Trim { trailing, both };

class FortranInput {
 public:
  FortranInput(const char* text, std::size_t length, Trim trim);
  const char* get() { return text_.data(); }

 private:
  Scratch<char, 256> text_;
};

// Pads the result with blanks, or leaves the variable alone if the call gave no result. Where the variable is too
// short, as another library's header may make it, `result_length` is cut too.
class FortranOutput {
 public:
  FortranOutput(char* variable, std::size_t length, int longest_result, int* result_length);
  ~FortranOutput();
  char* get() { return text_.data(); }

 private:
  char* variable_;
  std::size_t length_;
  int* result_length_;
  Scratch<char, 256> text_;
};

// `Count` is the type of a reduction's or conversion's count, and `Value` that of attributes and their extra state.
template <class Count, class Value>
mpi::Callback fortran_callback(mpi::UserFunction function);

}  // namespace belay::abi
#pragma GCC visibility pop
