// What the C bindings of MPICH and of Open MPI have in common.
#pragma once

#include "abi/binding/adapters.h"
#include "abi/binding/arguments.h"
#include "abi/binding/c_invokers.h"
#include "abi/binding/export.h"
#include "abi/entries.h"

#pragma GCC visibility push(hidden)
namespace belay::abi {

int query_in_c(mpi::UserFunction function, void* state, MPI_Status* status);

template <class Handle>
struct SkinAbi {
  static Handle handle(HandleKind, void* standard) {
    Handle foreign;
    store_handle(standard, foreign);
    return foreign;
  }
  static int value(Family family, int standard) { return foreign_value(family, standard); }
  static int error(int code) { return standard_value(Family::error, code); }
  static constexpr auto query = query_in_c;
};

// A string result. The program's buffer has the size that its own header gave, which may be less than the standard's.
class CText {
 public:
  CText(char* foreign, int foreign_size, int standard_size, int* length);
  ~CText();
  char* get() { return foreign_ ? text_.data() : nullptr; }

 private:
  char* foreign_;
  int foreign_size_;
  int* length_;
  Scratch<char, MPI_MAX_ERROR_STRING> text_;
};

// An address that the call returns, which may be MPI_BUFFER_AUTOMATIC.
template <void* (*to_foreign)(void*)>
struct AddressCodec {
  using Foreign = void*;
  using Standard = void*;
  static void* unset() { return handle_of(kUnset); }
  static void* load(void* const* foreign) { return *foreign; }
  static void store(void* standard, void** foreign) {
    if (standard != unset()) *foreign = to_foreign(standard);
  }
};

inline MPI_T_pvar_handle standard_pvar(MPI_T_pvar_handle handle) {
  return number_of(handle) == -1 ? MPI_T_PVAR_ALL_HANDLES : handle;
}

inline int refuse_extension(const char* call) {
  return foreign_error(
      belay_raise(call, MPI_ERR_UNSUPPORTED_OPERATION, "this is another MPI library's extension, which Belay lacks"));
}

// What the predefined attribute functions do, in ABIs where they are real functions.
inline int duplicate_attribute(void* in, void* out, int* flag) {
  *static_cast<void**>(out) = in;
  *flag = 1;
  return MPI_SUCCESS;
}

}  // namespace belay::abi
#pragma GCC visibility pop
