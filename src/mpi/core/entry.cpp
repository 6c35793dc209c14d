#include "mpi/core/entry.h"

#include <mpi.h>

#include <utility>

#include "mpi/core/process.h"

namespace belay::mpi {

void Entry::enter_slowly(const char* call, Allowed allowed) {
  static bool predefined_objects_exist = false;
  gate.enter_by_mutex(call);
  if (process.initialised) [[likely]] {
    if (gate.shared()) note_threads();
    return;
  }
  if (!std::exchange(predefined_objects_exist, true)) {
    install_predefined_objects();
    install_predefined_datatypes();
    install_predefined_operations();
  }
  if (allowed == Allowed::always) return;
  gate.leave();
  error(MPI_ERR_OTHER, "MPI is not initialised: this call belongs between MPI_Init and MPI_Finalize, or in a session");
}

void set_initialised(bool initialised) {
  process.initialised = initialised;
  initialised ? gate.favour() : gate.stop_favouring();
}

}  // namespace belay::mpi
