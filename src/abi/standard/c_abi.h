// The standard ABI is the core's own, so its library translates nothing.
#pragma once

#include "abi/binding/c_invokers.h"
#include "abi/binding/export.h"
#include "abi/binding/numbers.h"
#include "abi/entries.h"

namespace belay::abi {

struct StandardAbi {
  static void* handle(HandleKind, void* standard) { return standard; }
  static int value(Family, int standard) { return standard; }
  static int error(int code) { return code; }
  static int query(mpi::UserFunction function, void* state, MPI_Status* status) {
    return call_user<int>(function, state, status);
  }
};

}  // namespace belay::abi
