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

// An object points past the offset and the type information that a vtable begins with.
struct Vtable {
  const void* header[2];
  void (*methods[76])();
};

// The program's own vtables take the place of these.
#define BELAY_VTABLES(X)                                                                                       \
  X(comm, 4Comm) X(comm_null, 9Comm_Null) X(intracomm, 9Intracomm) X(intercomm, 9Intercomm) X(cartcomm, 8Cartcomm) \
  X(graphcomm, 9Graphcomm) X(datatype, 8Datatype) X(errhandler, 10Errhandler) X(file, 4File) X(group, 5Group)     \
  X(info, 4Info) X(op, 2Op) X(request, 7Request) X(status, 6Status) X(win, 3Win)
#define BELAY_DECLARE_VTABLE(name, mangled) \
  extern __attribute__((visibility("default"))) Vtable name##_vtable asm("_ZTVN3MPI" #mangled "E");
BELAY_VTABLES(BELAY_DECLARE_VTABLE)

// Begins the definition of a function or method of namespace MPI.
#define BELAY_CXX(result, name, parameters, mangled)        \
  BELAY_EXPORT result name parameters asm("_ZN3MPI" mangled); \
  result name parameters

// The object of the right class for a handle.
Object object_for(HandleKind kind, Handle handle);

}  // namespace belay::abi::cxx
