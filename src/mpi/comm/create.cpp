// Duplicating and dividing communicators. Only a split communicates.

#include "mpi/comm/create.h"

#include <algorithm>
#include <cstring>

#include "mpi/api.h"
#include "mpi/coll/coll.h"
#include "mpi/comm/context.h"
#include "mpi/core/error.h"
#include "mpi/core/request.h"

namespace belay::mpi {
namespace {

struct SplitChoice {
  std::int64_t colour;
  std::int32_t key;
  std::int32_t takes_part;
};

// The ranks of the job, among the peers of `comm`, that chose as this rank did, in the order of their keys.
std::vector<int> peers_of_colour(Comm& comm, const SplitChoice& own) {
  std::vector<SplitChoice> choices(comm.peer_count());
  coll::allgather(comm, &own, sizeof own, choices.data());
  std::vector<int> members;
  if (!own.takes_part) return members;
  members.reserve(choices.size());
  for (int peer = 0; peer < comm.peer_count(); ++peer)
    if (choices[peer].takes_part && choices[peer].colour == own.colour) members.push_back(peer);
  std::sort(members.begin(), members.end(),
            [&](int a, int b) { return std::pair(choices[a].key, a) < std::pair(choices[b].key, b); });
  for (int& member : members) member = comm.job_rank_of_peer(member);
  members.shrink_to_fit();
  return members;
}

const Group& subgroup_argument(MPI_Group handle, const Comm& parent) {
  const Group& group = Group::from(handle);
  if (!group.is_subset_of(parent.group())) error(MPI_ERR_GROUP, "the group has members that the communicator lacks");
  return group;
}

// Null if this rank is not in the group.
Ref<Comm> comm_over(Group& group, std::uint64_t context) {
  return group.rank() == MPI_UNDEFINED ? Ref<Comm>() : make<Comm>(context, group);
}

// A duplicate needs no message, so the request of MPI_Comm_idup has nothing to wait for.
class DuplicateRequest final : public Request {
 public:
  using Request::Request;

 private:
  void begin() override { complete(); }
};

}  // namespace

Ref<Comm> split(Comm& parent, std::optional<std::int64_t> colour, int key) {
  const SplitChoice own{colour.value_or(0), key, colour.has_value()};
  const std::uint64_t context = mix_context(parent.next_context(), own.colour);
  std::vector<int> local = peers_of_colour(parent.local(), own);
  Ref<Group> remote;
  if (parent.inter()) remote = subgroup(parent.group(), peers_of_colour(parent, own));
  if (local.empty() || (remote && remote->size() == 0)) return {};
  return make<Comm>(context, subgroup(parent.group(), std::move(local)), remote);
}

MPI_Comm publish_child(const Ref<Comm>& child, const Comm& parent) {
  if (!child) return MPI_COMM_NULL;
  child->error_handler = parent.error_handler;
  return child->publish();
}

std::uint64_t identity_from_group(const Group& group, const char* stringtag) {
  if (!stringtag) null_argument("stringtag");
  if (std::strlen(stringtag) > MPI_MAX_STRINGTAG_LEN)
    error(MPI_ERR_ARG, "the string tag is longer than {} characters", int{MPI_MAX_STRINGTAG_LEN});
  return mix_context(group.digest(), stringtag);
}

void api::Comm_dup(MPI_Comm comm, MPI_Comm* newcomm) { Comm_dup_with_info(comm, MPI_INFO_NULL, newcomm); }

void api::Comm_dup_with_info(MPI_Comm comm, MPI_Info info, MPI_Comm* newcomm) {
  Comm& parent = Comm::from(comm);
  const Hints& hints = Hints::of(info);
  required(newcomm, "newcomm") = MPI_COMM_NULL;
  const Ref<Comm> copy = parent.duplicate();
  copy->share_topology_of(parent);
  adopt_comm_hints(*copy, hints);
  const MPI_Comm handle = publish_child(copy, parent);
  try {
    parent.attributes.copy_to(comm, copy->attributes, handle);
  } catch (const Error&) {
    copy->withdraw();
    throw;
  }
  *newcomm = handle;
}

void api::Comm_idup(MPI_Comm comm, MPI_Comm* newcomm, MPI_Request* request) {
  Comm_idup_with_info(comm, MPI_INFO_NULL, newcomm, request);
}

void api::Comm_idup_with_info(MPI_Comm comm, MPI_Info info, MPI_Comm* newcomm, MPI_Request* request) {
  MPI_Request& result = required(request, "request");
  Comm_dup_with_info(comm, info, newcomm);
  result = make<DuplicateRequest>(Comm::from(comm).name())->launch();
}

void api::Comm_split(MPI_Comm comm, int color, int key, MPI_Comm* newcomm) {
  Comm& parent = Comm::from(comm);
  MPI_Comm& result = required(newcomm, "newcomm");
  if (color < 0 && color != MPI_UNDEFINED)
    error(MPI_ERR_ARG, "the colour is {}; it must be MPI_UNDEFINED or not negative", color);
  std::optional<std::int64_t> colour;
  if (color != MPI_UNDEFINED) colour = color;
  result = publish_child(split(parent, colour, key), parent);
}

void api::Comm_create(MPI_Comm comm, MPI_Group group, MPI_Comm* newcomm) {
  Comm& parent = Comm::from(comm);
  MPI_Comm& result = required(newcomm, "newcomm");
  const Group& members = subgroup_argument(group, parent);
  if (parent.inter())
    return Comm_split(comm, members.rank() == MPI_UNDEFINED ? MPI_UNDEFINED : 0, members.rank(), newcomm);
  result = publish_child(comm_over(Group::from(group), mix_context(parent.next_context(), members.digest())), parent);
}

void api::Comm_create_group(MPI_Comm comm, MPI_Group group, int tag, MPI_Comm* newcomm) {
  const Comm& parent = intracommunicator(comm);
  const Group& members = subgroup_argument(group, parent);
  if (tag < 0) error(MPI_ERR_TAG, "the tag is {}; it must not be negative", tag);
  required(newcomm, "newcomm") = MPI_COMM_NULL;
  if (members.rank() == MPI_UNDEFINED) return;
  const std::uint64_t identity = mix_context(mix_context(parent.context(), members.digest()), tag);
  *newcomm = publish_child(comm_over(Group::from(group), next_context_for(identity, parent.context())), parent);
}

void api::Comm_create_from_group(MPI_Group group, const char* stringtag, MPI_Info info, MPI_Errhandler errhandler,
                                 MPI_Comm* newcomm) {
  const Ref<ErrorHandler> handler = initial_error_handler(errhandler, Kind::comm);
  Group& members = Group::from(group);
  const Hints& hints = Hints::of(info);
  const std::uint64_t identity = identity_from_group(members, stringtag);
  required(newcomm, "newcomm") = MPI_COMM_NULL;
  if (members.rank() == MPI_UNDEFINED) return;
  const Ref<Comm> comm = make<Comm>(next_context_for(identity), members);
  comm->error_handler = handler;
  adopt_comm_hints(*comm, hints);
  *newcomm = comm->publish();
}

}  // namespace belay::mpi
