// The attribute calls on communicators, and the predefined attributes, which every communicator has.

#include "mpi/api.h"
#include "mpi/comm/comm.h"
#include "mpi/core/process.h"
#include "mpi/error/codes.h"

namespace belay::mpi {
namespace {

const AttributeValue* find_comm_attribute(MPI_Comm handle, int keyval) {
  const Comm& comm = Comm::from(handle);
  const auto predefined = [&](MPI_Aint value) {
    static constinit AttributeValue values[MPI_UNIVERSE_SIZE - MPI_TAG_UB + 1];
    return &(values[keyval - MPI_TAG_UB] = AttributeValue::integer(value));
  };
  switch (keyval) {
    case MPI_TAG_UB: return predefined(INT_MAX);
    case MPI_IO: return predefined(MPI_ANY_SOURCE);
    case MPI_HOST: return predefined(MPI_PROC_NULL);
    case MPI_WTIME_IS_GLOBAL: return predefined(0);
    case MPI_APPNUM: return predefined(process.program);
    case MPI_UNIVERSE_SIZE: return predefined(process.size);
    case MPI_LASTUSEDCODE: return &last_used_code();
    default: return comm.attributes.find(handle, keyval);
  }
}

}  // namespace

void api::Comm_create_keyval(Callback comm_copy_attr_fn, Callback comm_delete_attr_fn, int* comm_keyval,
                             void* extra_state) {
  create_keyval(Kind::comm, comm_copy_attr_fn, comm_delete_attr_fn, comm_keyval, extra_state);
}

void api::Comm_free_keyval(int* comm_keyval) { free_keyval(Kind::comm, comm_keyval); }

void api::Comm_set_attr(MPI_Comm comm, int comm_keyval, void* attribute_val) {
  Comm::from(comm).attributes.set(comm, comm_keyval, AttributeValue::pointer(attribute_val));
}

void api::Comm_set_attr_fortran(MPI_Comm comm, int keyval, MPI_Aint value) {
  Comm::from(comm).attributes.set(comm, keyval, AttributeValue::integer(value));
}

void api::Comm_get_attr(MPI_Comm comm, int comm_keyval, void* attribute_val, int* flag) {
  report_attribute(find_comm_attribute(comm, comm_keyval), attribute_val, flag);
}

void api::Comm_get_attr_fortran(MPI_Comm comm, int keyval, MPI_Aint* value, int* flag) {
  report_attribute_fortran(find_comm_attribute(comm, keyval), value, flag);
}

void api::Comm_delete_attr(MPI_Comm comm, int comm_keyval) { Comm::from(comm).attributes.erase(comm, comm_keyval); }

}  // namespace belay::mpi
