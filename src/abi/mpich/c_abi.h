// The C ABI of MPICH and its relatives (Intel MPI, Cray MPI, MVAPICH). Handles are the dialect's integers.
#pragma once

#include <type_traits>

#include "abi/skin/skin.h"

#pragma GCC visibility push(hidden)
namespace belay::abi {

using Handle = int;

// A file is a pointer. Belay's hold the Fortran number, which is 0 for MPI_FILE_NULL.
using FileHandle = struct MpichFile*;
inline void* load_handle(HandleKind kind, FileHandle file) { return load_handle(kind, number_of(file)); }
inline void store_handle(const void* standard, FileHandle& file) {
  file = handle_of<FileHandle>(foreign_number(standard));
}

// For functions that MPICH's C++ library may yet claim as its own; see cxx_hooks.cpp.
mpi::Callback claimable_callback(mpi::UserFunction function, int position);

template <class Count, class Function>
mpi::Callback skin_callback(Function* function) {
  constexpr bool kDeletes = std::is_same_v<Function, MPI_Comm_delete_attr_function> ||
                            std::is_same_v<Function, MPI_Type_delete_attr_function> ||
                            std::is_same_v<Function, MPI_Win_delete_attr_function>;
  if constexpr (std::is_same_v<Count, int>)
    return claimable_callback(reinterpret_cast<mpi::UserFunction>(function), kDeletes ? 1 : 0);
  return c_callback<SkinAbi<Handle>, Count>(function);
}

inline constexpr std::intptr_t kInPlace = -1;
inline constexpr std::intptr_t kBufferAutomatic = -2;
inline constexpr std::intptr_t kStatusIgnore = 1;

inline void* standard_buffer(const void* buffer) {
  const auto value = reinterpret_cast<std::intptr_t>(buffer);
  return value == kInPlace           ? MPI_IN_PLACE
         : value == kBufferAutomatic ? MPI_BUFFER_AUTOMATIC
                                     : const_cast<void*>(buffer);
}
inline void* foreign_address(void* address) {
  return address == MPI_BUFFER_AUTOMATIC ? reinterpret_cast<void*>(kBufferAutomatic) : address;
}
inline int* status_or_null(int* status) {
  return reinterpret_cast<std::intptr_t>(status) == kStatusIgnore ? nullptr : status;
}
// MPI_UNWEIGHTED and MPI_WEIGHTS_EMPTY are variables, and hold the standard's values.
inline int* standard_weights(const int* weights) { return const_cast<int*>(weights); }

}  // namespace belay::abi
#pragma GCC visibility pop
