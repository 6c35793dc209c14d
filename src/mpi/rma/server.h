// The target's side of a window that is reached by messages: serves each origin's records in order. It runs with the
// gate held, which is what makes accumulates atomic.
#pragma once

#include <optional>

#include "mpi/rma/courier.h"

namespace belay::mpi::rma {

class Server final : public StreamReader {
 public:
  Server(Courier& courier, std::byte* base, int size);
  ~Server();

  std::size_t read(int peer, std::span<const std::byte> bytes) override;

  void expose(std::span<const int> origins);
  bool end_exposure(std::size_t origins);
  // If that many origins have reached the fence, lets them past it and returns true.
  bool end_fence(std::size_t origins);

 private:
  class Combiner;
  struct Origin {
    int pieces = 0;  // of long data, under way
    bool exposed = false;
    bool at_fence = false;
    std::optional<FairLock::Ticket> ticket;
    std::unique_ptr<Combiner> combiner;
  };

  // These return 0 or false for a record that must wait.
  std::size_t serve_transfer(int peer, Origin& origin, std::span<const std::byte> bytes);
  bool serve_long(int peer, Origin& origin, const Transfer& transfer);
  bool serve_synchronisation(int peer, Origin& origin, Record record);
  bool acquire_lock(int peer, Origin& origin, LockType type);
  const Datatype& type_described(std::span<const std::byte> description);

  Courier& courier_;
  std::byte* base_;
  PerRank<Origin> origins_;
  FairLock lock_;
  std::vector<int> lock_waiters_;
  std::vector<int> at_fence_;
  std::size_t completions_ = 0;
  // Programs use one datatype many times over.
  std::vector<std::byte> last_description_;
  Ref<Datatype> last_type_;
};

}  // namespace belay::mpi::rma
