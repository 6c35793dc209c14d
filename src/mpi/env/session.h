#pragma once

#include <mpi.h>

#include <memory>

#include "mpi/comm/extension.h"
#include "mpi/core/object.h"
#include "mpi/error/handler.h"

namespace belay::mpi {

class Session final : public Handled<Session, MPI_Session, Kind::session>, public HasErrorHandler {
 public:
  int thread_level = MPI_THREAD_MULTIPLE;
  std::unique_ptr<Extension> send_buffer;  // mpi/p2p's
};

}  // namespace belay::mpi
