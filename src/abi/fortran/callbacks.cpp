// Calls users' Fortran procedures.
#include <limits>

#include "abi/binding/c_invokers.h"
#include "abi/fortran/arguments.h"

namespace belay::abi {
namespace {

template <class... Arguments>
int call_with_ierror(mpi::UserFunction function, Arguments*... arguments) {
  int code = MPI_SUCCESS;
  call_user<void>(function, arguments..., &code);
  return standard_value(Family::error, code);
}

// The extra state of a key is its value. That of a request or a data representation is its address, since the
// procedures may change it.
template <class Count, class Value>
struct FortranInvokers {
  static void reduce(mpi::UserFunction function, void* in, void* inout, MPI_Count count, MPI_Datatype type) {
    auto length = static_cast<Count>(count);
    int handle = foreign_number(type);
    call_user<void>(function, in, inout, &length, &handle);
  }

  static int handle_error(mpi::UserFunction function, mpi::CallbackObject object, int code) {
    int handle = foreign_number(object.handle);
    code = foreign_error(code);
    call_user<void>(function, &handle, &code);
    return standard_value(Family::error, code);
  }

  static int copy_attribute(mpi::UserFunction function, mpi::CallbackObject object, int keyval, void* state,
                            const mpi::AttributeValue& in, mpi::AttributeValue& out, bool& keep) {
    int handle = foreign_number(object.handle);
    auto extra = static_cast<Value>(reinterpret_cast<MPI_Aint>(state));
    auto original = static_cast<Value>(in.for_fortran());
    Value copy = 0;
    int flag = 0;
    const int code = call_with_ierror(function, &handle, &keyval, &extra, &original, &copy, &flag);
    // A plain duplicate of a pointer from C stays a pointer.
    out = copy == static_cast<Value>(in.for_fortran()) ? in : mpi::AttributeValue::integer(copy);
    keep = flag != 0;
    return code;
  }

  static int delete_attribute(mpi::UserFunction function, mpi::CallbackObject object, int keyval,
                              const mpi::AttributeValue& attribute, void* state) {
    int handle = foreign_number(object.handle);
    auto value = static_cast<Value>(attribute.for_fortran());
    auto extra = static_cast<Value>(reinterpret_cast<MPI_Aint>(state));
    return call_with_ierror(function, &handle, &keyval, &value, &extra);
  }

  static int query_request(mpi::UserFunction function, void* state, MPI_Status* status) {
    return with_foreign_status(*status, [&](int* foreign) { return call_with_ierror(function, state, foreign); });
  }

  static int free_request(mpi::UserFunction function, void* state) { return call_with_ierror(function, state); }

  static int cancel_request(mpi::UserFunction function, void* state, bool complete) {
    int logical = complete;
    return call_with_ierror(function, state, &logical);
  }

  static int convert(mpi::UserFunction function, void* memory, MPI_Datatype type, MPI_Count count, void* file,
                     MPI_Offset position, void* state) {
    int handle = foreign_number(type);
    auto length = static_cast<Count>(count);
    return call_with_ierror(function, memory, &handle, &length, file, &position, state);
  }

  static int file_extent(mpi::UserFunction function, MPI_Datatype type, MPI_Aint* extent, void* state) {
    int handle = foreign_number(type);
    return call_with_ierror(function, &handle, extent, state);
  }

  static constexpr mpi::Invokers kTable = {std::numeric_limits<Count>::max(),
                                           reduce,
                                           handle_error,
                                           copy_attribute,
                                           delete_attribute,
                                           query_request,
                                           free_request,
                                           cancel_request,
                                           convert,
                                           file_extent};
};

}  // namespace

// See procedures.h. Only its address matters.
BELAY_EXPORT void mpi_conversion_fn_null_();

template <class Count, class Value>
mpi::Callback fortran_callback(mpi::UserFunction function) {
  return {function == mpi_conversion_fn_null_ ? nullptr : function, &FortranInvokers<Count, Value>::kTable};
}
template mpi::Callback fortran_callback<int, int>(mpi::UserFunction);
template mpi::Callback fortran_callback<int, MPI_Aint>(mpi::UserFunction);
template mpi::Callback fortran_callback<MPI_Count, MPI_Aint>(mpi::UserFunction);

}  // namespace belay::abi
