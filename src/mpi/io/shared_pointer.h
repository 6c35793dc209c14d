// A file's shared pointer. Rank 0 keeps it in its memory, where a checkpoint saves it, and answers the others from the
// background of its MPI calls. No file or shared memory is needed, so the ranks may restart on any hosts.
#pragma once

#include <cstddef>
#include <cstdint>

#include "mpi/comm/comm.h"
#include "mpi/core/progress.h"

namespace belay::mpi {

class SharedPointer final : Task {
 public:
  // `comm` is the file's own.
  explicit SharedPointer(Comm& comm);
  ~SharedPointer();

  // Returns the position before. Not collective.
  std::size_t advance(std::size_t bytes);
  // For rank 0, inside a collective call that keeps the others from advancing it.
  std::size_t& position() { return position_; }

 private:
  void run() override;
  void listen();
  void note_dependence_on(int rank) const;

  Ref<Comm> comm_;
  std::size_t position_ = 0;
  std::size_t asked_ = 0;
  std::size_t answered_ = 0;
  channel::Receive question_;
  channel::Send answer_;
  bool answering_ = false;
};

}  // namespace belay::mpi
