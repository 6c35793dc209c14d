// How to call users' C functions, for any ABI. `Abi` supplies the translations:
//
//   Handle                      the type of a handle
//   handle(kind, standard)      a handle in that ABI
//   value(family, standard)     a constant in that ABI
//   error(code)                 a function's result in the standard ABI
//   query(function, ...)        calls a generalized request's query function, with a status in that ABI's layout
#pragma once

#include <limits>

#include "abi/families.h"
#include "mpi/core/callback.h"

namespace belay::abi {

inline HandleKind kind_of(mpi::CallbackObject object) {
  constexpr HandleKind kKinds[] = {HandleKind::Comm, HandleKind::Datatype, HandleKind::Win, HandleKind::File,
                                   HandleKind::Session};
  return kKinds[static_cast<int>(object.kind)];
}

template <class Result, class... Arguments>
Result call_user(mpi::UserFunction function, Arguments... arguments) {
  return reinterpret_cast<Result (*)(Arguments...)>(function)(arguments...);
}

template <class Abi, class Count>
struct CInvokers {
  static void reduce(mpi::UserFunction function, void* in, void* inout, MPI_Count count, MPI_Datatype type) {
    auto length = static_cast<Count>(count);
    auto handle = Abi::handle(HandleKind::Datatype, type);
    call_user<void>(function, in, inout, &length, &handle);
  }

  static int handle_error(mpi::UserFunction function, mpi::CallbackObject object, int code) {
    // Wide enough for a file, which is a pointer even where other handles are ints.
    auto handle = (MPI_Aint)Abi::handle(kind_of(object), object.handle);
    code = Abi::value(Family::error, code);
    reinterpret_cast<void (*)(void*, int*, ...)>(function)(&handle, &code, nullptr);
    return Abi::error(code);
  }

  static int copy_attribute(mpi::UserFunction function, mpi::CallbackObject object, int keyval, void* state,
                            const mpi::AttributeValue& in, mpi::AttributeValue& out, bool& keep) {
    void* copy = nullptr;
    int flag = 0;
    const int code =
        call_user<int>(function, Abi::handle(kind_of(object), object.handle), keyval, state, in.for_c(), &copy, &flag);
    // A plain duplicate of an integer from Fortran must not point into the original.
    out = copy == in.for_c() ? in : mpi::AttributeValue::pointer(copy);
    keep = flag != 0;
    return Abi::error(code);
  }

  static int delete_attribute(mpi::UserFunction function, mpi::CallbackObject object, int keyval,
                              const mpi::AttributeValue& value, void* state) {
    const auto handle = Abi::handle(kind_of(object), object.handle);
    return Abi::error(call_user<int>(function, handle, keyval, value.for_c(), state));
  }

  static int free_request(mpi::UserFunction function, void* state) {
    return Abi::error(call_user<int>(function, state));
  }

  static int cancel_request(mpi::UserFunction function, void* state, bool complete) {
    return Abi::error(call_user<int>(function, state, int{complete}));
  }

  static int convert(mpi::UserFunction function, void* memory, MPI_Datatype type, MPI_Count count, void* file,
                     MPI_Offset position, void* state) {
    const auto handle = Abi::handle(HandleKind::Datatype, type);
    return Abi::error(call_user<int>(function, memory, handle, static_cast<Count>(count), file, position, state));
  }

  static int file_extent(mpi::UserFunction function, MPI_Datatype type, MPI_Aint* extent, void* state) {
    return Abi::error(call_user<int>(function, Abi::handle(HandleKind::Datatype, type), extent, state));
  }

  static constexpr mpi::Invokers kTable = {std::numeric_limits<Count>::max(),
                                           reduce,
                                           handle_error,
                                           copy_attribute,
                                           delete_attribute,
                                           Abi::query,
                                           free_request,
                                           cancel_request,
                                           convert,
                                           file_extent};
};

template <class Abi, class Count, class Function>
mpi::Callback c_callback(Function* function) {
  return {reinterpret_cast<mpi::UserFunction>(function), &CInvokers<Abi, Count>::kTable};
}

}  // namespace belay::abi
