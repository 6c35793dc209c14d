// The transports of one attachment: the built-in one, a backend, both or neither.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "channel/endpoint.h"
#include "rank/daemon.h"
#include "rank/mapping.h"
#include "transport/backend/backend.h"
#include "transport/shm/shm_transport.h"

namespace belay::rank {

// The ranks on the host of `rank`, itself among them, in ascending order.
std::vector<int> neighbours(std::span<const int> hosts, int rank);

class Transports {
 public:
  // Throws a Failure that names the cause.
  Transports(const control::Attach& attach, Fd pmi, int rank, const Daemon& daemon);

  transport::Transport* near() { return shared_memory_ ? &*shared_memory_ : nullptr; }
  transport::Backend* backend() const { return backend_.get(); }
  // Null without the built-in transport.
  transport::Doorbell* doorbell() { return shared_memory_ ? &shared_memory_->doorbell() : nullptr; }
  int ranks_on_host() const { return ranks_on_host_; }

  // Adds the memory that no image must hold.
  void exclude(std::vector<snapshot::Range>& memory) const;

 private:
  int ranks_on_host_;
  Mapping segment_;
  std::optional<transport::ShmTransport> shared_memory_;
  std::unique_ptr<transport::Backend> backend_;
};

}  // namespace belay::rank
