#pragma once

#include "mpi/core/object.h"

namespace belay::mpi::tool {

// The tool interface's handles all have one kind in the table, so the object's type tells them apart. Null for a
// handle that is not a T.
template <class T, class Handle>
T* find_handle(Handle handle) {
  return dynamic_cast<T*>(handles.find(reinterpret_cast<std::uintptr_t>(handle), Kind::tool));
}

template <class T, class Handle>
using ToolObject = Handled<T, Handle, Kind::tool>;

}  // namespace belay::mpi::tool
