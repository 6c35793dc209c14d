#pragma once

#include <mpi.h>

#include <memory>
#include <string_view>

#include "mpi/comm/extension.h"
#include "mpi/comm/group.h"
#include "mpi/core/object.h"
#include "mpi/error/handler.h"

namespace belay::mpi {

class Session final : public Handled<Session, MPI_Session, Kind::session>, public HasErrorHandler {
 public:
  int thread_level = MPI_THREAD_MULTIPLE;
  std::unique_ptr<Extension> send_buffer;  // mpi/p2p's
};

// The members of the process set with that name, as this rank sees them; null if there is none.
Ref<Group> find_process_set(std::string_view name);

}  // namespace belay::mpi
