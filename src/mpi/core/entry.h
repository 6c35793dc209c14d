// What every entry point does around the core's function:
//
//   Error* error;
//   try {
//     const Entry entry("MPI_Send");
//     api::Send(...);
//     return MPI_SUCCESS;
//   } catch (const std::exception& exception) {
//     error = capture(exception);
//   }
//   return raise("MPI_Send", handle_value(comm), error);
//
// MPI_Abort, MPI_Wtick, MPI_Initialized, MPI_Finalized, MPI_Aint_add and MPI_Aint_diff take no Entry: programs call
// them from signal handlers and from any thread.
#pragma once

#include <cstdint>

#include "mpi/core/error.h"
#include "mpi/core/gate.h"

namespace belay::mpi {

enum class Allowed {
  when_initialised,  // between MPI_Init and MPI_Finalize, or while a session is open
  always,            // MPI_Init, MPI_Session_init, MPI_Info_*, MPI_T_*, versions, error strings and the like
};

class Entry {
 public:
  // A thread is favoured only while MPI is initialised, so the quick way in has nothing more to check.
  [[gnu::always_inline]] explicit Entry(const char* call, Allowed allowed = Allowed::when_initialised) {
    if (!gate.enter_favoured(call)) [[unlikely]]
      enter_slowly(call, allowed);
  }
  Entry(const Entry&) = delete;
  [[gnu::always_inline]] ~Entry() { gate.leave(); }

 private:
  static void enter_slowly(const char* call, Allowed allowed);
};

template <class Handle>
int handle_value(Handle* handle) {
  const auto value = reinterpret_cast<std::uintptr_t>(handle);
  return value <= INT32_MAX ? static_cast<int>(value) : 0;
}

// Each area makes its predefined objects here, once, before the first call of any kind. No communication, and the
// rank is not known yet.
void install_predefined_datatypes();   // mpi/datatype
void install_predefined_operations();  // mpi/op
void install_predefined_objects();     // mpi/env: error handlers, MPI_INFO_ENV, MPI_GROUP_EMPTY

}  // namespace belay::mpi
