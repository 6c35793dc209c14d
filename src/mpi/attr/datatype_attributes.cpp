// The attribute calls on datatypes.

#include "mpi/api.h"
#include "mpi/attr/attributes.h"
#include "mpi/datatype/datatype.h"

namespace belay::mpi {

void api::Type_create_keyval(Callback type_copy_attr_fn, Callback type_delete_attr_fn, int* type_keyval,
                             void* extra_state) {
  create_keyval(Kind::datatype, type_copy_attr_fn, type_delete_attr_fn, type_keyval, extra_state);
}

void api::Type_free_keyval(int* type_keyval) { free_keyval(Kind::datatype, type_keyval); }

void api::Type_set_attr(MPI_Datatype datatype, int type_keyval, void* attribute_val) {
  Datatype::from(datatype).attributes.set(datatype, type_keyval, AttributeValue::pointer(attribute_val));
}

void api::Type_set_attr_fortran(MPI_Datatype datatype, int keyval, MPI_Aint value) {
  Datatype::from(datatype).attributes.set(datatype, keyval, AttributeValue::integer(value));
}

void api::Type_get_attr(MPI_Datatype datatype, int type_keyval, void* attribute_val, int* flag) {
  report_attribute(Datatype::from(datatype).attributes.find(datatype, type_keyval), attribute_val, flag);
}

void api::Type_get_attr_fortran(MPI_Datatype datatype, int keyval, MPI_Aint* value, int* flag) {
  report_attribute_fortran(Datatype::from(datatype).attributes.find(datatype, keyval), value, flag);
}

void api::Type_delete_attr(MPI_Datatype datatype, int type_keyval) {
  Datatype::from(datatype).attributes.erase(datatype, type_keyval);
}

}  // namespace belay::mpi
