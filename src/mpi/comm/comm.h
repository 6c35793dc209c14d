// A communicator: a group, or two, and a context that keeps its messages apart from all others.
//
// Ranks never negotiate a context. Each hashes it from what all members already agree on: the parent's context, how
// many communicators the parent has made, and whatever tells siblings apart. So most ways to make a communicator send
// no message, and one may arrive for a context that its receiver has yet to make.
#pragma once

#include <mpi.h>

#include <climits>
#include <cstdint>
#include <memory>
#include <string>

#include "mpi/attr/attributes.h"
#include "mpi/comm/extension.h"
#include "mpi/comm/group.h"
#include "mpi/core/object.h"
#include "mpi/error/handler.h"
#include "mpi/info/hints.h"
#include "mpi/topo/topology.h"

namespace belay::mpi {

// Added to context() to give each kind of traffic its own. Point-to-point messages add nothing.
inline constexpr std::uint64_t kCollectiveContext = 1;
inline constexpr std::uint64_t kPartitionedContext = 2;
inline constexpr std::uint64_t kSetupContext = 3;

class Comm final : public Handled<Comm, MPI_Comm, Kind::comm>, public HasErrorHandler {
 public:
  // This process must be in `group`. An intercommunicator has a `remote` group too.
  Comm(std::uint64_t context, Ref<Group> group, Ref<Group> remote = {});
  ~Comm() override;

  int rank() const { return rank_; }
  int size() const { return size_; }
  bool inter() const { return static_cast<bool>(remote_); }
  std::uint64_t context() const { return context_; }

  // The peers are the ranks that a send or receive names: the remote group, if there is one.
  int peer_count() const { return peer_count_; }
  int job_rank_of_peer(int peer) const { return peers_[peer]; }
  Group& peers() const { return remote_ ? *remote_ : *group_; }
  Group& group() const { return *group_; }

  // All members take tags in the same order. Blocking collectives are counted apart from the others, as in MPICH and
  // Open MPI, where programs get away with starting the two sorts in different orders.
  unsigned next_collective_tag() { return collective_tag_++; }
  unsigned next_background_tag() { return background_tag_++; }

  // An intracommunicator over group(): for an intercommunicator one of the library's own, else itself.
  Comm& local();

  // A context for the next communicator made from this one. All members must call it, in the same order.
  std::uint64_t next_context();
  // The same groups under a new context, with nothing else inherited: for the library's own traffic, such as a
  // window's or a file's. Collective, but sends nothing.
  Ref<Comm> duplicate() { return make<Comm>(next_context(), group_, remote_); }

  // Null without a topology.
  const Topology* topology() const { return topology_.get(); }
  void set_topology(std::shared_ptr<const Topology> topology) { topology_ = std::move(topology); }
  void share_topology_of(const Comm& other) { topology_ = other.topology_; }

  // The name() of the session from which it derives, or 0.
  int session() const { return group_->session; }

  // Deletes the attributes, tells the extensions and takes the program's handle back.
  void free();

 private:
  std::uint64_t context_;
  Group::Map peers_;
  int peer_count_;
  int rank_;
  int size_;
  unsigned collective_tag_ = 0;
  unsigned background_tag_ = 0;
  Ref<Group> group_;
  Ref<Group> remote_;
  Ref<Comm> local_;
  std::uint64_t children_ = 0;
  std::shared_ptr<const Topology> topology_;

 public:
  std::unique_ptr<Extension> collectives;  // mpi/coll's
  std::unique_ptr<Extension> send_buffer;  // mpi/p2p's
  std::unique_ptr<Extension> partitioned;  // mpi/p2p's
  Attributes attributes;
  Hints hints;
  std::string label;  // MPI_Comm_set_name
};

// Throws MPI_ERR_COMM for a communicator of the other sort.
Comm& intracommunicator(MPI_Comm handle);
Comm& intercommunicator(MPI_Comm handle);

}  // namespace belay::mpi
