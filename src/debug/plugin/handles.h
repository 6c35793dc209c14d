// The records of the handles interface. Names have the standard ABI's MPI_MAX_OBJECT_NAME.
#pragma once

#include <cstdint>

#include "debug/plugin/callbacks.h"

namespace belay::debug::plugin {

inline constexpr int kMaxObjectName = 128;

inline constexpr const char* kHandleTypeNames[] = {"MPI_Aint", "MPI_Comm",    "MPI_Datatype", "MPI_Errhandler",
                                                   "MPI_File", "MPI_Group",   "MPI_Info",     "MPI_Offset",
                                                   "MPI_Op",   "MPI_Request", "MPI_Status",   "MPI_Win"};

struct HandleTypes {
  Type* c[12];
  Type* cxx[18];
};

struct AttributeInfo {
  int keyval;
  char* name;  // only a predefined one has one
  char* value;
};

struct CommInfo {
  char name[kMaxObjectName];
  int flags, rank, size;
  int local_count;
  int* local_ranks;
  int remote_count;
  int* remote_ranks;
  int dimension_count;
  int* dimensions;
  std::int8_t* periods;
  int node_count;
  int *index, *edges;
  TargetAddress c_handle;
  int fortran_handle;
  int attribute_count;
  AttributeInfo* attributes;
  int request_count;
  TargetAddress* requests;
  int window_count;
  TargetAddress* windows;
  int file_count;
  TargetAddress* files;
};

struct ErrorHandlerInfo {
  char name[kMaxObjectName];
  int flags;
  TargetAddress c_handle;
  int fortran_handle;
  std::int16_t user_count;
  TargetAddress* users;
  TargetAddress function;
};

struct StatusInfo {
  int flags;
};

struct RequestInfo {
  int flags;
  TargetAddress c_handle;
  int fortran_handle;
};

}  // namespace belay::debug::plugin
