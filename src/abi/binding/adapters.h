// The calls whose results need translating by what they mean. Each has the signature of the entry point that it wraps.
#pragma once

#include <mpi.h>

#include "mpi/core/callback.h"

// What MPI::ERRORS_THROW_EXCEPTIONS does. While it is null the error is only returned, which is right for MPICH, whose
// C++ library throws once the call has returned.
extern "C" __attribute__((visibility("default"))) belay::mpi::Callback belay_throwing_handler;

#pragma GCC visibility push(hidden)
namespace belay::abi::adapted {

// Some predefined attributes are constants.
int Attr_get(MPI_Comm comm, int keyval, void* value, int* flag);
int Comm_get_attr(MPI_Comm comm, int keyval, void* value, int* flag);
int Win_get_attr(MPI_Win win, int keyval, void* value, int* flag);
int Comm_get_attr_fortran(MPI_Comm comm, int keyval, MPI_Aint* value, int* flag);
int Win_get_attr_fortran(MPI_Win win, int keyval, MPI_Aint* value, int* flag);

// So are some of the integers that describe an array's datatype.
int Type_get_contents(MPI_Datatype type, int max_integers, int max_addresses, int max_types, int* integers,
                      MPI_Aint* addresses, MPI_Datatype* types);
int Type_get_contents_c(MPI_Datatype type, MPI_Count max_integers, MPI_Count max_addresses, MPI_Count max_counts,
                        MPI_Count max_types, int* integers, MPI_Aint* addresses, MPI_Count* counts,
                        MPI_Datatype* types);

// The core learns of the throwing handler when it is first used.
int Comm_set_errhandler(MPI_Comm comm, MPI_Errhandler handler);
int Errhandler_set(MPI_Comm comm, MPI_Errhandler handler);
int File_set_errhandler(MPI_File file, MPI_Errhandler handler);
int Win_set_errhandler(MPI_Win win, MPI_Errhandler handler);

// A program is told the versions that its headers promised.
int Get_version(int* version, int* subversion);
int Abi_get_version(int* major, int* minor);

}  // namespace belay::abi::adapted
#pragma GCC visibility pop
