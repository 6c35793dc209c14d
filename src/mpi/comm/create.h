// The steps that the calls which make communicators have in common.
#pragma once

#include <optional>
#include <string_view>

#include "mpi/comm/comm.h"

namespace belay::mpi {

// A group of these ranks of the job, in the session of `origin`.
inline Ref<Group> subgroup(const Group& origin, std::vector<int> job_ranks) {
  Ref<Group> group = Group::of(std::move(job_ranks));
  if (!group->predefined()) group->session = origin.session;
  return group;
}

// Collective. Null for a rank without a colour, and for one whose colour the remote group lacks.
Ref<Comm> split(Comm& parent, std::optional<std::int64_t> colour, int key);

// Gives the program `child`, with the error handler of `parent`; or MPI_COMM_NULL for none.
MPI_Comm publish_child(const Ref<Comm>& child, const Comm& parent);

void adopt_comm_hints(Comm& comm, const Hints& given);

// Checks a string tag, and returns what identifies communicators made from `group` with it.
std::uint64_t identity_from_group(const Group& group, const char* stringtag);

}  // namespace belay::mpi
