// A function of the user's, together with the way to call it.
//
// The core speaks the standard ABI, but the function may have been compiled for MPICH or Open MPI, in C, C++ or
// Fortran. The binding through which it arrived supplies a table of invokers that translate handles, statuses and error
// codes. Callers leave the library's gate around every call, since the function may call MPI itself.
#pragma once

#include <mpi.h>

#include <cstdint>

namespace belay::mpi {

// The value of an attribute. C reads one that Fortran set through a pointer, so it must keep its address while it is
// set. Predefined attributes are integers too, but for MPI_WIN_BASE.
struct AttributeValue {
  MPI_Aint bits = 0;
  bool is_integer = false;

  static AttributeValue pointer(void* value) { return {reinterpret_cast<MPI_Aint>(value), false}; }
  static AttributeValue integer(MPI_Aint value) { return {value, true}; }

  // The pointer serves as an int* as well, since the low half of the integer comes first.
  void* for_c() const { return is_integer ? const_cast<MPI_Aint*>(&bits) : reinterpret_cast<void*>(bits); }
  MPI_Aint for_fortran() const { return bits; }
};
static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__);

// The object that an error handler or an attribute function is called for.
struct CallbackObject {
  enum class Kind : std::uint8_t { kComm, kDatatype, kWin, kFile, kSession };

  CallbackObject(MPI_Comm comm) : kind(Kind::kComm), handle(comm) {}
  CallbackObject(MPI_Datatype datatype) : kind(Kind::kDatatype), handle(datatype) {}
  CallbackObject(MPI_Win win) : kind(Kind::kWin), handle(win) {}
  CallbackObject(MPI_File file) : kind(Kind::kFile), handle(file) {}
  CallbackObject(MPI_Session session) : kind(Kind::kSession), handle(session) {}

  Kind kind;
  void* handle;
};

using UserFunction = void (*)();

// Arguments and results are in the standard ABI's terms.
struct Invokers {
  MPI_Count max_count;  // of one call to a reduction or a conversion
  void (*reduce)(UserFunction, void* in, void* inout, MPI_Count count, MPI_Datatype type);
  int (*handle_error)(UserFunction, CallbackObject object, int code);
  int (*copy_attribute)(UserFunction, CallbackObject object, int keyval, void* state, const AttributeValue& in,
                        AttributeValue& out, bool& keep);
  int (*delete_attribute)(UserFunction, CallbackObject object, int keyval, const AttributeValue& value, void* state);
  int (*query_request)(UserFunction, void* state, MPI_Status* status);
  int (*free_request)(UserFunction, void* state);
  int (*cancel_request)(UserFunction, void* state, bool complete);
  int (*convert)(UserFunction, void* memory, MPI_Datatype type, MPI_Count count, void* file, MPI_Offset position,
                 void* state);
  int (*file_extent)(UserFunction, MPI_Datatype type, MPI_Aint* extent, void* state);
};

class Callback {
 public:
  Callback() = default;
  Callback(UserFunction function, const Invokers* invokers) : function_(function), invokers_(invokers) {}

  // False for a null pointer, and so for MPI_COMM_NULL_COPY_FN, MPI_CONVERSION_FN_NULL and their kin.
  explicit operator bool() const { return function_ != nullptr; }
  bool is_null() const { return function_ == nullptr; }
  // True for MPI_COMM_DUP_FN and its kin.
  bool is_dup() const { return reinterpret_cast<std::uintptr_t>(function_) == 1; }

  // inout = in (op) inout, in several calls if the function's count is an int and too small.
  void reduce(const void* in, void* inout, MPI_Count count, MPI_Datatype type, MPI_Aint extent) const {
    for (MPI_Count done = 0; done < count;) {
      const MPI_Count part = next_part(count - done);
      const MPI_Aint offset = done * extent;
      invokers_->reduce(function_, displaced(in, offset), displaced(inout, offset), part, type);
      done += part;
    }
  }

  // Returns the code as the function has left it, which the failed call then returns, as in MPICH and Open MPI.
  int handle_error(CallbackObject object, int code) const { return invokers_->handle_error(function_, object, code); }

  // The calls below return the function's error code. These two also stand in for the predefined functions.
  int copy_attribute(CallbackObject object, int keyval, void* state, const AttributeValue& in, AttributeValue& out,
                     bool& keep) const {
    out = in;
    keep = is_dup();
    if (is_null() || is_dup()) return MPI_SUCCESS;
    return invokers_->copy_attribute(function_, object, keyval, state, in, out, keep);
  }
  int delete_attribute(CallbackObject object, int keyval, const AttributeValue& value, void* state) const {
    return is_null() ? MPI_SUCCESS : invokers_->delete_attribute(function_, object, keyval, value, state);
  }

  int query_request(void* state, MPI_Status* status) const {
    return invokers_->query_request(function_, state, status);
  }
  int free_request(void* state) const { return invokers_->free_request(function_, state); }
  int cancel_request(void* state, bool complete) const { return invokers_->cancel_request(function_, state, complete); }

  // A data representation's functions. One call converts at most max_count() items.
  MPI_Count max_count() const { return invokers_->max_count; }
  int convert(void* memory, MPI_Datatype type, MPI_Count count, void* file, MPI_Offset position, void* state) const {
    return invokers_->convert(function_, memory, type, count, file, position, state);
  }
  int file_extent(MPI_Datatype type, MPI_Aint* extent, void* state) const {
    return invokers_->file_extent(function_, type, extent, state);
  }

 private:
  MPI_Count next_part(MPI_Count left) const { return left < max_count() ? left : max_count(); }
  // In integers, since the buffer may be MPI_BOTTOM.
  static void* displaced(const void* buffer, MPI_Aint offset) {
    return reinterpret_cast<void*>(reinterpret_cast<MPI_Aint>(buffer) + offset);
  }

  UserFunction function_ = nullptr;
  const Invokers* invokers_ = nullptr;
};

}  // namespace belay::mpi
