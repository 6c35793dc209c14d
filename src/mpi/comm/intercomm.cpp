// Making intercommunicators, and merging them.

#include <algorithm>

#include "mpi/api.h"
#include "mpi/coll/coll.h"
#include "mpi/comm/context.h"
#include "mpi/comm/create.h"
#include "mpi/core/error.h"
#include "mpi/core/progress.h"

namespace belay::mpi {
namespace {

// One group of an intercommunicator, as its leader describes it to the other.
struct Side {
  struct Head {
    std::uint64_t seed = 0;
    std::uint64_t size = 0;
  } head;
  std::vector<int> job_ranks;

  std::size_t list_bytes() const { return job_ranks.size() * sizeof(int); }
};

void exchange_with_leader(const Comm& bridge, int leader, int tag, const channel::Buffer& out,
                          const channel::Buffer& in) {
  channel::Receive receive;
  receive.buffer = in;
  receive.envelope = {bridge.context() + kSetupContext, tag, leader};
  channel::Send send;
  send.buffer = out;
  send.envelope = {bridge.context() + kSetupContext, tag, bridge.rank()};
  send.peer = bridge.job_rank_of_peer(leader);
  start(receive);
  start(send);
  wait_until([&] { return send.done && receive.done; });
}

Side meet_leader(const Side& own, const Comm& bridge, int leader, int tag) {
  using channel::Buffer;
  if (leader < 0 || leader >= bridge.peer_count())
    error(MPI_ERR_RANK, "the remote leader {} is not in a communicator of {}", leader, bridge.peer_count());
  Side other;
  exchange_with_leader(bridge, leader, tag, Buffer::of(&own.head, sizeof own.head),
                       Buffer::of(&other.head, sizeof other.head));
  other.job_ranks.resize(other.head.size);
  exchange_with_leader(bridge, leader, tag, Buffer::of(own.job_ranks.data(), own.list_bytes()),
                       Buffer::of(other.job_ranks.data(), other.list_bytes()));
  return other;
}

Side side_of(const Group& group, std::uint64_t seed) {
  return {{seed, static_cast<std::uint64_t>(group.size())}, group.job_ranks()};
}

// Tells all of `local` what its leader knows, and returns that group.
Ref<Group> learn_remote_group(Comm& local, int leader, Side& remote) {
  coll::broadcast(local, &remote.head, sizeof remote.head, leader);
  remote.job_ranks.resize(remote.head.size);
  coll::broadcast(local, remote.job_ranks.data(), remote.list_bytes(), leader);
  for (const int member : remote.job_ranks)
    if (local.group().contains(member)) error(MPI_ERR_COMM, "rank {} of the job is in both groups", member);
  return subgroup(local.group(), std::move(remote.job_ranks));
}

void check_local_leader(int leader, const Group& group) {
  if (leader < 0 || leader >= group.size())
    error(MPI_ERR_RANK, "the local leader {} is not in a group of {}", leader, group.size());
}

std::uint64_t mix_either_way(std::uint64_t a, std::uint64_t b) { return mix_context(std::min(a, b), std::max(a, b)); }

}  // namespace

void api::Intercomm_create(MPI_Comm local_comm, int local_leader, MPI_Comm peer_comm, int remote_leader, int tag,
                           MPI_Comm* newintercomm) {
  Comm& local = intracommunicator(local_comm);
  MPI_Comm& result = required(newintercomm, "newintercomm");
  check_local_leader(local_leader, local.group());
  const std::uint64_t seed = local.next_context();
  Side remote;
  if (local.rank() == local_leader) {
    if (tag < 0) error(MPI_ERR_TAG, "the tag is {}; it must not be negative", tag);
    remote = meet_leader(side_of(local.group(), seed), Comm::from(peer_comm), remote_leader, tag);
  }
  const Ref<Group> peers = learn_remote_group(local, local_leader, remote);
  result = publish_child(make<Comm>(mix_either_way(seed, remote.head.seed), local.group(), peers), local);
}

void api::Intercomm_create_from_groups(MPI_Group local_group, int local_leader, MPI_Group remote_group,
                                       int /*remote_leader*/, const char* stringtag, MPI_Info info,
                                       MPI_Errhandler errhandler, MPI_Comm* newintercomm) {
  const Ref<ErrorHandler> handler = initial_error_handler(errhandler, Kind::comm);
  Group& members = Group::from(local_group);
  const Hints hints = Hints::of(info);
  const std::uint64_t identity = identity_from_group(members, stringtag);
  required(newintercomm, "newintercomm") = MPI_COMM_NULL;
  if (members.rank() == MPI_UNDEFINED || remote_group == MPI_GROUP_EMPTY) return;
  check_local_leader(local_leader, members);

  // Only the leader need know the remote group.
  Side remote;
  if (members.rank() == local_leader) remote = side_of(Group::from(remote_group), 0);
  const Ref<Comm> local = make<Comm>(next_context_for(mix_context(identity, "side")), members);
  const Ref<Group> peers = learn_remote_group(*local, local_leader, remote);

  const std::uint64_t context = next_context_for(mix_either_way(identity, identity_from_group(*peers, stringtag)));
  const Ref<Comm> comm = make<Comm>(context, members, peers);
  comm->error_handler = handler;
  adopt_comm_hints(*comm, hints);
  *newintercomm = comm->publish();
}

void api::Intercomm_merge(MPI_Comm intercomm, int high, MPI_Comm* newintracomm) {
  Comm& comm = intercommunicator(intercomm);
  MPI_Comm& result = required(newintracomm, "newintracomm");
  const char own_high = high != 0;
  std::vector<char> remote_high(comm.peer_count());
  coll::allgather(comm, &own_high, 1, remote_high.data());

  std::vector<int> first = comm.group().job_ranks();
  std::vector<int> second = comm.peers().job_ranks();
  if (std::pair(own_high, first[0]) > std::pair(remote_high[0], second[0])) first.swap(second);
  first.insert(first.end(), second.begin(), second.end());
  result = publish_child(make<Comm>(comm.next_context(), subgroup(comm.group(), std::move(first))), comm);
}

}  // namespace belay::mpi
