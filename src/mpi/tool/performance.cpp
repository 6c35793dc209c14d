// The MPI_T_pvar_* calls. A level is always on and read-only. Each handle to a count has a value of its own, which
// grows while the handle is started and can be reset or written.

#include <vector>

#include "mpi/api.h"
#include "mpi/tool/handles.h"
#include "mpi/tool/variables.h"

namespace belay::mpi {
namespace {

class Meter final : public tool::ToolObject<Meter, MPI_T_pvar_handle> {
 public:
  explicit Meter(const tool::PerformanceVariable& variable) : variable_(variable), running_(is_level()) {}

  bool is_level() const { return variable_.variable_class == MPI_T_PVAR_CLASS_LEVEL; }
  std::uint64_t read() const { return offset_ + (running_ ? counters().*variable_.counter : 0); }
  void write(std::uint64_t value) { offset_ += value - read(); }
  void run(bool running) {
    const std::uint64_t value = read();
    running_ = running;
    write(value);
  }

 private:
  const tool::PerformanceVariable& variable_;
  bool running_;
  std::uint64_t offset_ = 0;
};

struct MeterSession final : tool::ToolObject<MeterSession, MPI_T_pvar_session> {
  std::vector<Meter*> meters;
};

int check_meter_session(MPI_T_pvar_session session) {
  if (tool::users == 0) return MPI_T_ERR_NOT_INITIALIZED;
  return tool::find_handle<MeterSession>(session) ? MPI_SUCCESS : MPI_T_ERR_INVALID_SESSION;
}

int check_meter(MPI_T_pvar_session session, MPI_T_pvar_handle handle, const void* pointer) {
  if (const int code = check_meter_session(session)) return code;
  for (const Meter* meter : MeterSession::from(session).meters)
    if (meter->handle() == handle) return tool::check_pointer(pointer);
  return MPI_T_ERR_INVALID_HANDLE;
}

// Applies `change` to one count, or to all of a session's. `refusal` is the code for naming a level.
template <class Change>
int change_meters(MPI_T_pvar_session session, MPI_T_pvar_handle handle, int refusal, Change change) {
  const bool all = handle == MPI_T_PVAR_ALL_HANDLES;
  if (const int code = all ? check_meter_session(session) : check_meter(session, handle, handle)) return code;
  if (!all && Meter::from(handle).is_level()) return refusal;
  for (Meter* meter : MeterSession::from(session).meters)
    if ((all || meter->handle() == handle) && !meter->is_level()) change(*meter);
  return MPI_SUCCESS;
}

}  // namespace

int api::T_pvar_get_num(int* num_pvar) { return tool::return_count(tool::performance_variables().size(), num_pvar); }

int api::T_pvar_get_index(const char* name, int var_class, int* pvar_index) {
  if (const int code = tool::find_index(tool::performance_variables(), name, pvar_index)) return code;
  return tool::performance_variables()[*pvar_index].variable_class == var_class ? MPI_SUCCESS : MPI_T_ERR_INVALID_NAME;
}

int api::T_pvar_get_info(int pvar_index, char* name, int* name_len, int* verbosity, int* var_class,
                         MPI_Datatype* datatype, MPI_T_enum* enumtype, char* desc, int* desc_len, int* bind,
                         int* readonly, int* continuous, int* atomic) {
  if (const int code = tool::check_index(pvar_index, tool::performance_variables().size())) return code;
  const tool::PerformanceVariable& variable = tool::performance_variables()[pvar_index];
  const bool level = variable.variable_class == MPI_T_PVAR_CLASS_LEVEL;
  tool::return_name(variable.name, name, name_len);
  tool::return_name(variable.description, desc, desc_len);
  tool::return_if_wanted(verbosity, MPI_T_VERBOSITY_USER_BASIC);
  tool::return_if_wanted(var_class, variable.variable_class);
  tool::return_if_wanted(datatype, MPI_UNSIGNED_LONG_LONG);
  tool::return_if_wanted(enumtype, MPI_T_ENUM_NULL);
  tool::return_if_wanted(bind, MPI_T_BIND_NO_OBJECT);
  tool::return_if_wanted(readonly, level);
  tool::return_if_wanted(continuous, level);
  tool::return_if_wanted(atomic, !level);
  return MPI_SUCCESS;
}

int api::T_pvar_session_create(MPI_T_pvar_session* session) {
  if (const int code = tool::check_pointer(session)) return code;
  *session = make<MeterSession>()->publish();
  return MPI_SUCCESS;
}

int api::T_pvar_session_free(MPI_T_pvar_session* session) {
  if (const int code = session ? check_meter_session(*session) : tool::check_pointer(session)) return code;
  MeterSession& object = MeterSession::from(std::exchange(*session, MPI_T_PVAR_SESSION_NULL));
  for (Meter* meter : object.meters) meter->withdraw();
  object.withdraw();
  return MPI_SUCCESS;
}

int api::T_pvar_handle_alloc(MPI_T_pvar_session session, int pvar_index, void* /*obj_handle*/,
                             MPI_T_pvar_handle* handle, int* count) {
  if (const int code = check_meter_session(session)) return code;
  if (const int code = tool::check_index(pvar_index, tool::performance_variables().size())) return code;
  if (!handle || !count) return MPI_T_ERR_INVALID;
  const Ref<Meter> meter = make<Meter>(tool::performance_variables()[pvar_index]);
  MeterSession::from(session).meters.push_back(meter.get());
  *handle = meter->publish();
  *count = 1;
  return MPI_SUCCESS;
}

int api::T_pvar_handle_free(MPI_T_pvar_session session, MPI_T_pvar_handle* handle) {
  if (const int code = check_meter(session, handle ? *handle : MPI_T_PVAR_HANDLE_NULL, handle)) return code;
  Meter& meter = Meter::from(std::exchange(*handle, MPI_T_PVAR_HANDLE_NULL));
  std::erase(MeterSession::from(session).meters, &meter);
  meter.withdraw();
  return MPI_SUCCESS;
}

int api::T_pvar_start(MPI_T_pvar_session session, MPI_T_pvar_handle handle) {
  return change_meters(session, handle, MPI_T_ERR_PVAR_NO_STARTSTOP, [](Meter& meter) { meter.run(true); });
}

int api::T_pvar_stop(MPI_T_pvar_session session, MPI_T_pvar_handle handle) {
  return change_meters(session, handle, MPI_T_ERR_PVAR_NO_STARTSTOP, [](Meter& meter) { meter.run(false); });
}

int api::T_pvar_reset(MPI_T_pvar_session session, MPI_T_pvar_handle handle) {
  return change_meters(session, handle, MPI_T_ERR_PVAR_NO_WRITE, [](Meter& meter) { meter.write(0); });
}

int api::T_pvar_write(MPI_T_pvar_session session, MPI_T_pvar_handle handle, const void* buf) {
  if (const int code = check_meter(session, handle, buf)) return code;
  return change_meters(session, handle, MPI_T_ERR_PVAR_NO_WRITE,
                       [&](Meter& meter) { meter.write(*static_cast<const unsigned long long*>(buf)); });
}

int api::T_pvar_read(MPI_T_pvar_session session, MPI_T_pvar_handle handle, void* buf) {
  if (const int code = check_meter(session, handle, buf)) return code;
  *static_cast<unsigned long long*>(buf) = Meter::from(handle).read();
  return MPI_SUCCESS;
}

int api::T_pvar_readreset(MPI_T_pvar_session session, MPI_T_pvar_handle handle, void* buf) {
  if (const int code = T_pvar_read(session, handle, buf)) return code;
  return T_pvar_reset(session, handle);
}

}  // namespace belay::mpi
