#include "abi/openmpi/cxx/objects.h"

#include <array>
#include <cstdio>

namespace belay::abi::cxx {
namespace {

void refuse_virtual_call() {
  std::fputs(
      "belay: the program makes a virtual call to Open MPI's C++ bindings and has no copy of them; "
      "build it with g++, or use MPI's C interface\n",
      stderr);
  belay_MPI_Abort(MPI_COMM_WORLD, MPI_ERR_UNSUPPORTED_OPERATION);
}

constexpr auto kRefusingMethods = [] {
  std::array<void (*)(), 76> methods = {};  // as many as the largest class has
  methods.fill(refuse_virtual_call);
  return methods;
}();

const void* const* class_of_comm(MPI_Comm comm) {
  if (comm == MPI_COMM_NULL) return intracomm_vtable;
  int inter = 0;
  belay_MPI_Comm_test_inter(comm, &inter);
  if (inter) return intercomm_vtable;
  int topology = MPI_UNDEFINED;
  belay_MPI_Topo_test(comm, &topology);
  return topology == MPI_CART ? cartcomm_vtable : topology == MPI_GRAPH ? graphcomm_vtable : intracomm_vtable;
}

}  // namespace

// A vtable begins with an offset and the type information.
const void* methods_of(Vtable vtable) {
  return vtable ? static_cast<const void*>(vtable + 2) : kRefusingMethods.data();
}

Object object_for(HandleKind kind, Handle handle) {
  const auto* vtable = kind == HandleKind::Comm       ? class_of_comm(static_cast<MPI_Comm>(load_handle(kind, handle)))
                       : kind == HandleKind::Datatype ? datatype_vtable
                       : kind == HandleKind::File     ? file_vtable
                                                      : win_vtable;
  return {methods_of(vtable), handle};
}

BELAY_VARIABLE(void*, bottom, _ZN3MPI6BOTTOME) = MPI_BOTTOM;
BELAY_VARIABLE(void*, in_place, _ZN3MPI8IN_PLACEE) = MPI_IN_PLACE;
BELAY_VARIABLE(void*, argv_null, _ZN3MPI9ARGV_NULLE);
BELAY_VARIABLE(void*, argvs_null, _ZN3MPI10ARGVS_NULLE);
BELAY_VARIABLE(int, last_error, _ZN3MPI9mpi_errnoE);

BELAY_CXX(void, construct_comm, (Object * self), "4CommC2Ev") {
  *self = {methods_of(comm_vtable), SkinAbi<Handle>::handle(HandleKind::Comm, MPI_COMM_NULL)};
}
BELAY_ALIAS(_ZN3MPI4CommC1Ev, _ZN3MPI4CommC2Ev);

BELAY_CXX(void, copy_comm, (Object * self, const Object* other), "4CommC2ERKNS_9Comm_NullE") {
  *self = {methods_of(comm_vtable), other->handle};
}
BELAY_ALIAS(_ZN3MPI4CommC1ERKNS_9Comm_NullE, _ZN3MPI4CommC2ERKNS_9Comm_NullE);

// The C library's, in Open MPI's types.
BELAY_EXPORT int free_type(Handle* type) asm("MPI_Type_free");
BELAY_EXPORT int free_window(Handle* window) asm("MPI_Win_free");
BELAY_EXPORT int close_file(Handle* file) asm("MPI_File_close");

BELAY_CXX(void, datatype_free, (Object * self), "8Datatype4FreeEv") { free_type(&self->handle); }
BELAY_CXX(void, win_free, (Object * self), "3Win4FreeEv") { free_window(&self->handle); }
BELAY_CXX(void, file_close, (Object * self), "4File5CloseEv") { close_file(&self->handle); }

}  // namespace belay::abi::cxx
