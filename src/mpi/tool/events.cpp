// The tool interface's enumerations, events and event sources. Belay defines none, as the standard allows, so the
// counts are zero and every index, name and handle is invalid.

#include "mpi/api.h"
#include "mpi/tool/variables.h"

namespace belay::mpi {
namespace {

int refuse_tool_call(int code) { return tool::users == 0 ? MPI_T_ERR_NOT_INITIALIZED : code; }

}  // namespace

int api::T_category_get_num_events(int cat_index, int* num_events) {
  if (const int code = tool::check_index(cat_index, tool::categories().size())) return code;
  return tool::return_count(0, num_events);
}

int api::T_category_get_events(int cat_index, int /*len*/, int /*indices*/[]) {
  return tool::check_index(cat_index, tool::categories().size());
}

int api::T_event_get_num(int* num_events) { return tool::return_count(0, num_events); }

int api::T_source_get_num(int* num_sources) { return tool::return_count(0, num_sources); }

int api::T_enum_get_info(MPI_T_enum, int*, char*, int*) { return refuse_tool_call(MPI_T_ERR_INVALID_HANDLE); }

int api::T_enum_get_item(MPI_T_enum, int, int*, char*, int*) { return refuse_tool_call(MPI_T_ERR_INVALID_HANDLE); }

int api::T_event_callback_get_info(MPI_T_event_registration, MPI_T_cb_safety, MPI_Info*) {
  return refuse_tool_call(MPI_T_ERR_INVALID_HANDLE);
}

int api::T_event_callback_set_info(MPI_T_event_registration, MPI_T_cb_safety, MPI_Info) {
  return refuse_tool_call(MPI_T_ERR_INVALID_HANDLE);
}

int api::T_event_copy(MPI_T_event_instance, void*) { return refuse_tool_call(MPI_T_ERR_INVALID_HANDLE); }

int api::T_event_get_index(const char*, int*) { return refuse_tool_call(MPI_T_ERR_INVALID_NAME); }

int api::T_event_get_info(int, char*, int*, int*, MPI_Datatype*, MPI_Aint*, int*, MPI_T_enum*, MPI_Info*, char*, int*,
                          int*) {
  return refuse_tool_call(MPI_T_ERR_INVALID_INDEX);
}

int api::T_event_get_source(MPI_T_event_instance, int*) { return refuse_tool_call(MPI_T_ERR_INVALID_HANDLE); }

int api::T_event_get_timestamp(MPI_T_event_instance, MPI_Count*) { return refuse_tool_call(MPI_T_ERR_INVALID_HANDLE); }

int api::T_event_handle_alloc(int, void*, MPI_Info, MPI_T_event_registration*) {
  return refuse_tool_call(MPI_T_ERR_INVALID_INDEX);
}

int api::T_event_handle_free(MPI_T_event_registration, void*, Callback) {
  return refuse_tool_call(MPI_T_ERR_INVALID_HANDLE);
}

int api::T_event_handle_get_info(MPI_T_event_registration, MPI_Info*) {
  return refuse_tool_call(MPI_T_ERR_INVALID_HANDLE);
}

int api::T_event_handle_set_info(MPI_T_event_registration, MPI_Info) {
  return refuse_tool_call(MPI_T_ERR_INVALID_HANDLE);
}

int api::T_event_read(MPI_T_event_instance, int, void*) { return refuse_tool_call(MPI_T_ERR_INVALID_HANDLE); }

int api::T_event_register_callback(MPI_T_event_registration, MPI_T_cb_safety, MPI_Info, void*, Callback) {
  return refuse_tool_call(MPI_T_ERR_INVALID_HANDLE);
}

int api::T_event_set_dropped_handler(MPI_T_event_registration, Callback) {
  return refuse_tool_call(MPI_T_ERR_INVALID_HANDLE);
}

int api::T_source_get_info(int, char*, int*, char*, int*, MPI_T_source_order*, MPI_Count*, MPI_Count*, MPI_Info*) {
  return refuse_tool_call(MPI_T_ERR_INVALID_INDEX);
}

int api::T_source_get_timestamp(int, MPI_Count*) { return refuse_tool_call(MPI_T_ERR_INVALID_INDEX); }

}  // namespace belay::mpi
