#pragma once

namespace belay::mpi {

// State that another part of the library keeps with a communicator or session, and that goes when it does.
class Extension {
 public:
  virtual ~Extension() = default;
  // The program frees the owner: MPI_Comm_free, MPI_Session_finalize, or MPI_Finalize for the predefined
  // communicators. Pending operations may keep it alive for longer. This may wait.
  virtual void on_free() {}
};

}  // namespace belay::mpi
