// The MPI_T_cvar_* calls.

#include "mpi/api.h"
#include "mpi/info/text.h"
#include "mpi/tool/handles.h"
#include "mpi/tool/variables.h"

namespace belay::mpi {
namespace {

constexpr int kControlTextBytes = 256;

struct ControlHandle final : tool::ToolObject<ControlHandle, MPI_T_cvar_handle> {
  explicit ControlHandle(const tool::ControlVariable& variable) : variable(variable) {}
  const tool::ControlVariable& variable;
};

int check_control_handle(MPI_T_cvar_handle handle, const void* pointer) {
  if (const int code = tool::check_pointer(pointer)) return code;
  return tool::find_handle<ControlHandle>(handle) ? MPI_SUCCESS : MPI_T_ERR_INVALID_HANDLE;
}

}  // namespace

int api::T_cvar_get_num(int* num_cvar) { return tool::return_count(tool::control_variables().size(), num_cvar); }

int api::T_cvar_get_index(const char* name, int* cvar_index) {
  return tool::find_index(tool::control_variables(), name, cvar_index);
}

int api::T_cvar_get_info(int cvar_index, char* name, int* name_len, int* verbosity, MPI_Datatype* datatype,
                         MPI_T_enum* enumtype, char* desc, int* desc_len, int* bind, int* scope) {
  if (const int code = tool::check_index(cvar_index, tool::control_variables().size())) return code;
  const tool::ControlVariable& variable = tool::control_variables()[cvar_index];
  tool::return_name(variable.name, name, name_len);
  tool::return_name(variable.description, desc, desc_len);
  tool::return_if_wanted(verbosity, MPI_T_VERBOSITY_USER_BASIC);
  tool::return_if_wanted(datatype, variable.text ? MPI_CHAR : MPI_INT);
  tool::return_if_wanted(enumtype, MPI_T_ENUM_NULL);
  tool::return_if_wanted(bind, MPI_T_BIND_NO_OBJECT);
  tool::return_if_wanted(scope, MPI_T_SCOPE_READONLY);
  return MPI_SUCCESS;
}

int api::T_cvar_handle_alloc(int cvar_index, void* /*obj_handle*/, MPI_T_cvar_handle* handle, int* count) {
  if (const int code = tool::check_index(cvar_index, tool::control_variables().size())) return code;
  if (!handle || !count) return MPI_T_ERR_INVALID;
  const tool::ControlVariable& variable = tool::control_variables()[cvar_index];
  *handle = make<ControlHandle>(variable)->publish();
  *count = variable.text ? kControlTextBytes : 1;
  return MPI_SUCCESS;
}

int api::T_cvar_handle_free(MPI_T_cvar_handle* handle) {
  if (const int code = check_control_handle(handle ? *handle : MPI_T_CVAR_HANDLE_NULL, handle)) return code;
  ControlHandle::from(std::exchange(*handle, MPI_T_CVAR_HANDLE_NULL)).withdraw();
  return MPI_SUCCESS;
}

int api::T_cvar_read(MPI_T_cvar_handle handle, void* buf) {
  if (const int code = check_control_handle(handle, buf)) return code;
  const tool::ControlVariable& variable = ControlHandle::from(handle).variable;
  if (int length = 0; variable.text)
    return_text(variable.text(), static_cast<char*>(buf), kControlTextBytes, &length);
  else
    *static_cast<int*>(buf) = variable.number();
  return MPI_SUCCESS;
}

int api::T_cvar_write(MPI_T_cvar_handle handle, const void* buf) {
  if (const int code = check_control_handle(handle, buf)) return code;
  return MPI_T_ERR_CVAR_SET_NEVER;
}

}  // namespace belay::mpi
