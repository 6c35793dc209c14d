// Calls users' C++ functions, which take objects where C's take handles.
#include <cstring>

#include "abi/openmpi/cxx/objects.h"

// From the C library.
BELAY_EXPORT int belay_openmpi_error(int standard);
BELAY_EXPORT int belay_standard_error(int foreign);
BELAY_EXPORT int error_class_of(int code, int* error_class) asm("PMPI_Error_class");
BELAY_EXPORT int error_string_of(int code, char* text, int* length) asm("PMPI_Error_string");

// From the program's C++ runtime, and from the program if it can catch an MPI::Exception.
BELAY_EXPORT __attribute__((weak)) void* allocate_exception(std::size_t size) asm("__cxa_allocate_exception");
BELAY_EXPORT __attribute__((weak)) void throw_exception(void* object, const void* type,
                                                        void (*destroy)(void*)) asm("__cxa_throw");
extern __attribute__((visibility("default"), weak))
const void* const kClassInfoVtable[] asm("_ZTVN10__cxxabiv117__class_type_infoE");

namespace belay::abi::cxx {
namespace {

using mpi::UserFunction;

Object object_in(mpi::CallbackObject object) {
  return object_for(kind_of(object), SkinAbi<Handle>::handle(kind_of(object), object.handle));
}

void reduce(UserFunction function, void* in, void* inout, MPI_Count count, MPI_Datatype type) {
  const Object datatype = object_in(type);
  call_user<void>(function, in, inout, static_cast<int>(count), &datatype);
}

int handle_error(UserFunction function, mpi::CallbackObject subject, int code) {
  Object object = object_in(subject);
  code = belay_openmpi_error(code);
  reinterpret_cast<void (*)(Object*, int*, ...)>(function)(&object, &code, nullptr);
  return belay_standard_error(code);
}

// A key or a data representation may mix C and C++ functions, so each gets its own table. For a C function, the object
// gives way to its handle.
template <bool kIsCxx>
struct Language {
  static const void* argument(const Object& object) {
    return kIsCxx ? static_cast<const void*>(&object) : object.handle;
  }

  static int copy_attribute(UserFunction function, mpi::CallbackObject subject, int keyval, void* state,
                            const mpi::AttributeValue& in, mpi::AttributeValue& out, bool& keep) {
    void* copy = nullptr;
    int flag = 0;  // or a bool, in its first byte
    const int code = call_user<int>(function, argument(object_in(subject)), keyval, state, in.for_c(), &copy, &flag);
    out = mpi::AttributeValue::pointer(copy);
    keep = flag != 0;
    return belay_standard_error(code);
  }

  static int delete_attribute(UserFunction function, mpi::CallbackObject subject, int keyval,
                              const mpi::AttributeValue& value, void* state) {
    return belay_standard_error(call_user<int>(function, argument(object_in(subject)), keyval, value.for_c(), state));
  }

  // The C++ functions return nothing.
  static int convert(UserFunction function, void* memory, MPI_Datatype type, MPI_Count count, void* file,
                     MPI_Offset position, void* state) {
    const int code =
        call_user<int>(function, memory, argument(object_in(type)), static_cast<int>(count), file, position, state);
    return kIsCxx ? MPI_SUCCESS : belay_standard_error(code);
  }

  static int file_extent(UserFunction function, MPI_Datatype type, MPI_Aint* extent, void* state) {
    call_user<void>(function, argument(object_in(type)), extent, state);
    return MPI_SUCCESS;
  }

  static constexpr mpi::Invokers kTable = {INT_MAX, reduce,  handle_error, copy_attribute, delete_attribute,
                                           nullptr, nullptr, nullptr,      convert,        file_extent};
};

mpi::Callback in_c(UserFunction function) { return {function, &Language<false>::kTable}; }
mpi::Callback in_cxx(UserFunction function) { return {function, &Language<true>::kTable}; }
mpi::Callback either(UserFunction c, UserFunction cxx) { return c ? in_c(c) : in_cxx(cxx); }

// MPI::Exception, with the storage for its text.
struct Exception {
  int code;
  char* text;
  int error_class;
  char storage[MPI_MAX_ERROR_STRING];
};

// Type information is compared by name, so a copy serves.
const struct {
  const void* vtable;
  const char* name;
} kExceptionType = {kClassInfoVtable + 2, "N3MPI9ExceptionE"};

void throw_mpi_exception(Object*, const int* code) {
  auto* exception = static_cast<Exception*>(allocate_exception(sizeof(Exception)));
  *exception = {*code, exception->storage};
  int length = 0;
  error_class_of(*code, &exception->error_class);
  error_string_of(*code, exception->text, &length);
  throw_exception(exception, &kExceptionType, nullptr);
}

[[gnu::constructor]] void install_throwing_handler() {
  belay_throwing_handler = in_cxx(reinterpret_cast<UserFunction>(throw_mpi_exception));
}

// What MPI::Grequest::Start passes as the extra state.
struct RequestFunctions {
  void* state;
  UserFunction query, free, cancel;
};

struct StatusObject {
  const void* vtable;
  alignas(std::size_t) int status[6];
};

Object* return_errhandler(Object* result, int (*entry)(mpi::Callback, MPI_Errhandler*), UserFunction function) {
  MPI_Errhandler made = MPI_ERRHANDLER_NULL;
  entry(in_cxx(function), &made);
  *result = {methods_of(errhandler_vtable), SkinAbi<Handle>::handle(HandleKind::Errhandler, made)};
  return result;
}

}  // namespace

BELAY_CXX(void, initialize_intercepts, (), "20InitializeInterceptsEv") {}

// MPI::Op::Init creates an operation from the first of these, and names the real function at once.
BELAY_EXPORT void ompi_mpi_cxx_op_intercept() {}
BELAY_EXPORT void ompi_op_set_cxx_callback(Handle op, UserFunction function) {
  belay_MPI_Op_set_function(static_cast<MPI_Op>(load_handle(HandleKind::Op, op)), in_cxx(function));
}

BELAY_EXPORT int ompi_mpi_cxx_grequest_query_fn_intercept(const RequestFunctions* functions, int* status) {
  StatusObject object = {methods_of(status_vtable)};
  std::memcpy(object.status, status, sizeof object.status);
  const int code = call_user<int>(functions->query, functions->state, &object);
  std::memcpy(status, object.status, sizeof object.status);
  return code;
}

BELAY_EXPORT int ompi_mpi_cxx_grequest_cancel_fn_intercept(const RequestFunctions* functions, int complete) {
  return call_user<int>(functions->cancel, functions->state, complete != 0);
}

BELAY_EXPORT __attribute__((weak)) void delete_in_program(void* memory) asm("_ZdlPv");
BELAY_EXPORT int ompi_mpi_cxx_grequest_free_fn_intercept(RequestFunctions* functions) {
  const int code = call_user<int>(functions->free, functions->state);
  delete_in_program(functions);
  return code;
}

// An object with a vtable is returned through a hidden first argument.
#define BELAY_CREATE_ERRHANDLER(Kind, mangled)                                             \
  BELAY_CXX(Object*, create_##Kind##_errhandler, (Object * result, UserFunction function), \
            mangled "17Create_errhandlerEPFvRS0_PizE") {                                   \
    return return_errhandler(result, belay_MPI_##Kind##_create_errhandler, function);      \
  }
BELAY_CREATE_ERRHANDLER(Comm, "4Comm")
BELAY_CREATE_ERRHANDLER(File, "4File")
BELAY_CREATE_ERRHANDLER(Win, "3Win")

#define BELAY_CREATE_KEYVAL(Kind, mangled)                                                                            \
  BELAY_CXX(                                                                                                          \
      int, create_##Kind##_keyval,                                                                                    \
      (UserFunction c_copy, UserFunction c_delete, UserFunction copy, UserFunction remove, void* state, int* keyval), \
      mangled) {                                                                                                      \
    return belay_openmpi_error(                                                                                       \
        belay_MPI_##Kind##_create_keyval(either(c_copy, copy), either(c_delete, remove), keyval, state));             \
  }
BELAY_CREATE_KEYVAL(Comm,
                    "4Comm16do_create_keyvalEPFiP19ompi_communicator_tiPvS3_S3_PiEPFiS2_iS3_S3_EPFiRKS0_iS3_S3_S3_"
                    "RbEPFiRS0_iS3_S3_ES3_Ri")
BELAY_CREATE_KEYVAL(Type,
                    "8Datatype16do_create_keyvalEPFiP15ompi_datatype_tiPvS3_S3_PiEPFiS2_iS3_S3_EPFiRKS0_iS3_PKvS3_"
                    "RbEPFiRS0_iS3_S3_ES3_Ri")
BELAY_CREATE_KEYVAL(
    Win, "3Win16do_create_keyvalEPFiP10ompi_win_tiPvS3_S3_PiEPFiS2_iS3_S3_EPFiRKS0_iS3_S3_S3_RbEPFiRS0_iS3_S3_ES3_Ri")

#define BELAY_REGISTER_DATAREP(reader, writer, mangled)                                                  \
  BELAY_CXX(void, register_##reader##_##writer,                                                          \
            (const char* name, UserFunction read, UserFunction write, UserFunction extent, void* state), \
            "16Register_datarepEPKc" mangled) {                                                          \
    belay_MPI_Register_datarep(name, reader(read), writer(write), in_cxx(extent), state);                \
  }
BELAY_REGISTER_DATAREP(in_c, in_c, "PFiPvP15ompi_datatype_tiS2_xS2_ES6_PFvRKNS_8DatatypeERlS2_ES2_")
BELAY_REGISTER_DATAREP(in_c, in_cxx, "PFiPvP15ompi_datatype_tiS2_xS2_EPFvS2_RNS_8DatatypeEiS2_xS2_EPFvRKS7_RlS2_ES2_")
BELAY_REGISTER_DATAREP(in_cxx, in_c, "PFvPvRNS_8DatatypeEiS2_xS2_EPFiS2_P15ompi_datatype_tiS2_xS2_EPFvRKS3_RlS2_ES2_")
BELAY_REGISTER_DATAREP(in_cxx, in_cxx, "PFvPvRNS_8DatatypeEiS2_xS2_ES6_PFvRKS3_RlS2_ES2_")

}  // namespace belay::abi::cxx
