#include "abi/binding/adapters.h"

#include <optional>

#include "abi/binding/dialect.h"
#include "abi/entries.h"

constinit belay::mpi::Callback belay_throwing_handler;

namespace belay::abi::adapted {
namespace {

std::optional<Family> family_of_attribute(int keyval) {
  switch (keyval) {
    case MPI_HOST:
    case MPI_IO: return Family::rank;
    case MPI_LASTUSEDCODE: return Family::error;
    case MPI_WIN_CREATE_FLAVOR: return Family::flavor;
    case MPI_WIN_MODEL: return Family::model;
    default: return std::nullopt;
  }
}

// C gets the address of the value, which must outlive the call.
int translate_pointer(int code, int keyval, void* value, const int* flag) {
  const auto family = family_of_attribute(keyval);
  if (code != MPI_SUCCESS || !*flag || !family) return code;
  const int*& pointer = *static_cast<const int**>(value);
  if (keyval == MPI_LASTUSEDCODE) {
    static int last_used;
    last_used = foreign_error(*pointer);
    pointer = &last_used;
    return code;
  }
  for (const ValuePair& pair : kDialect.families[static_cast<int>(*family)]) {
    if (pair.standard != *pointer) continue;
    pointer = &pair.foreign;
    break;
  }
  return code;
}

int translate_integer(int code, int keyval, MPI_Aint* value, const int* flag) {
  const auto family = family_of_attribute(keyval);
  if (code == MPI_SUCCESS && *flag && family) *value = foreign_value(*family, static_cast<int>(*value));
  return code;
}

int translate_contents(int code, MPI_Datatype type, int* integers) {
  if (code != MPI_SUCCESS) return code;
  MPI_Count count = 0;
  MPI_Count unused = 0;
  int combiner = MPI_UNDEFINED;
  belay_MPI_Type_get_envelope_c(type, &count, &unused, &unused, &unused, &combiner);
  if (combiner != MPI_COMBINER_SUBARRAY && combiner != MPI_COMBINER_DARRAY) return code;

  // Both end with the order. Before it, a darray has its distributions, their arguments and the process grid.
  int* const order = integers + count - 1;
  *order = foreign_value(Family::order, *order);
  const int dimensions = combiner == MPI_COMBINER_DARRAY ? integers[2] : 0;
  int* const arguments = order - 2 * dimensions;
  int* const distributions = arguments - dimensions;
  for (int i = 0; i < dimensions; ++i) {
    distributions[i] = foreign_value(Family::distribution, distributions[i]);
    arguments[i] = foreign_value(Family::darg, arguments[i]);
  }
  return code;
}

int ignore_error(mpi::UserFunction, mpi::CallbackObject, int code) { return code; }
constexpr mpi::Invokers kIgnoringInvokers = {.handle_error = ignore_error};

MPI_Errhandler defined(MPI_Errhandler handler) {
  if (number_of(handler) != kThrowingHandler) return handler;
  const mpi::Callback ignoring([] {}, &kIgnoringInvokers);
  belay_MPI_Errhandler_define_throwing(belay_throwing_handler ? belay_throwing_handler : ignoring);
  return handler;
}

}  // namespace

int Attr_get(MPI_Comm comm, int keyval, void* value, int* flag) {
  return translate_pointer(belay_MPI_Attr_get(comm, keyval, value, flag), keyval, value, flag);
}

int Comm_get_attr(MPI_Comm comm, int keyval, void* value, int* flag) {
  return translate_pointer(belay_MPI_Comm_get_attr(comm, keyval, value, flag), keyval, value, flag);
}

int Win_get_attr(MPI_Win win, int keyval, void* value, int* flag) {
  return translate_pointer(belay_MPI_Win_get_attr(win, keyval, value, flag), keyval, value, flag);
}

int Comm_get_attr_fortran(MPI_Comm comm, int keyval, MPI_Aint* value, int* flag) {
  return translate_integer(belay_MPI_Comm_get_attr_fortran(comm, keyval, value, flag), keyval, value, flag);
}

int Win_get_attr_fortran(MPI_Win win, int keyval, MPI_Aint* value, int* flag) {
  return translate_integer(belay_MPI_Win_get_attr_fortran(win, keyval, value, flag), keyval, value, flag);
}

int Type_get_contents(MPI_Datatype type, int max_integers, int max_addresses, int max_types, int* integers,
                      MPI_Aint* addresses, MPI_Datatype* types) {
  const int code =
      belay_MPI_Type_get_contents(type, max_integers, max_addresses, max_types, integers, addresses, types);
  return translate_contents(code, type, integers);
}

int Type_get_contents_c(MPI_Datatype type, MPI_Count max_integers, MPI_Count max_addresses, MPI_Count max_counts,
                        MPI_Count max_types, int* integers, MPI_Aint* addresses, MPI_Count* counts,
                        MPI_Datatype* types) {
  const int code = belay_MPI_Type_get_contents_c(type, max_integers, max_addresses, max_counts, max_types, integers,
                                                 addresses, counts, types);
  return translate_contents(code, type, integers);
}

int Comm_set_errhandler(MPI_Comm comm, MPI_Errhandler handler) {
  return belay_MPI_Comm_set_errhandler(comm, defined(handler));
}
int Errhandler_set(MPI_Comm comm, MPI_Errhandler handler) { return belay_MPI_Errhandler_set(comm, defined(handler)); }
int File_set_errhandler(MPI_File file, MPI_Errhandler handler) {
  return belay_MPI_File_set_errhandler(file, defined(handler));
}
int Win_set_errhandler(MPI_Win win, MPI_Errhandler handler) {
  return belay_MPI_Win_set_errhandler(win, defined(handler));
}

int Get_version(int* version, int* subversion) {
  const int code = belay_MPI_Get_version(version, subversion);
  if (code != MPI_SUCCESS) return code;
  *version = kDialect.limits.version;
  *subversion = kDialect.limits.subversion;
  return code;
}

int Abi_get_version(int* major, int* minor) {
  const int code = belay_MPI_Abi_get_version(major, minor);
  if (code != MPI_SUCCESS) return code;
  *major = kDialect.limits.abi_version;
  *minor = kDialect.limits.abi_subversion;
  return code;
}

}  // namespace belay::abi::adapted
