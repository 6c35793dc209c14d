// The objects of Open MPI 4's C++ bindings, as its compiled programs see them.
//
// Nearly all of those bindings are inline, and GCC emits every class's vtable into each program that includes them. So
// the library supplies only the predefined objects, a few methods, and the glue that calls users' C++ functions. The
// names are mangled by hand, since declaring the classes would mean repeating all of their virtual methods.
#pragma once

#include "abi/openmpi/c_abi.h"

namespace belay::abi::cxx {

// Every class is a vtable pointer and a C handle.
struct Object {
  const void* vtable;
  Handle handle;
};

// The vtables are the program's. Defining them here would override those of a library that is loaded later.
using Vtable = const void* const[];
#define BELAY_VTABLE(name, mangled) \
  extern __attribute__((visibility("default"), weak)) Vtable name##_vtable asm("_ZTVN3MPI" mangled "E")
BELAY_VTABLE(cartcomm, "8Cartcomm");
BELAY_VTABLE(comm, "4Comm");
BELAY_VTABLE(comm_null, "9Comm_Null");
BELAY_VTABLE(datatype, "8Datatype");
BELAY_VTABLE(errhandler, "10Errhandler");
BELAY_VTABLE(file, "4File");
BELAY_VTABLE(graphcomm, "9Graphcomm");
BELAY_VTABLE(group, "5Group");
BELAY_VTABLE(info, "4Info");
BELAY_VTABLE(intercomm, "9Intercomm");
BELAY_VTABLE(intracomm, "9Intracomm");
BELAY_VTABLE(op, "2Op");
BELAY_VTABLE(request, "7Request");
BELAY_VTABLE(status, "6Status");
BELAY_VTABLE(win, "3Win");

// What an object of that class points to. If the program lacks the vtable, a virtual call ends the job with a message.
const void* methods_of(Vtable vtable);

// Begins the definition of a function or method of namespace MPI.
#define BELAY_CXX(result, name, parameters, mangled)          \
  BELAY_EXPORT result name parameters asm("_ZN3MPI" mangled); \
  result name parameters

// The object of the right class for a handle.
Object object_for(HandleKind kind, Handle handle);

}  // namespace belay::abi::cxx
