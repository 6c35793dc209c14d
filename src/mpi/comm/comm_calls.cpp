// The calls that ask about a communicator, change it or free it.

#include <algorithm>

#include "mpi/api.h"
#include "mpi/coll/coll.h"
#include "mpi/comm/create.h"
#include "mpi/core/error.h"
#include "mpi/info/text.h"

namespace belay::mpi {
namespace {

constexpr Hints::Known kCommHints[] = {
    {"mpi_assert_no_any_tag", "false"},
    {"mpi_assert_no_any_source", "false"},
    {"mpi_assert_exact_length", "false"},
    {"mpi_assert_allow_overtaking", "false"},
    {"mpi_assert_strict_persistent_collective_ordering", nullptr},  // too long a key for Open MPI's programs
    {"mpi_assert_memory_alloc_kinds", nullptr},
};

Comm& freeable_comm(MPI_Comm* handle) {
  Comm& comm = Comm::from(required(handle, "comm"));
  if (comm.predefined()) error(MPI_ERR_COMM, "a predefined communicator cannot be freed");
  return comm;
}

}  // namespace

void adopt_comm_hints(Comm& comm, const Hints& given) { comm.hints.adopt(given, kCommHints); }

void api::Comm_rank(MPI_Comm comm, int* rank) { required(rank, "rank") = Comm::from(comm).rank(); }

void api::Comm_size(MPI_Comm comm, int* size) { required(size, "size") = Comm::from(comm).size(); }

void api::Comm_test_inter(MPI_Comm comm, int* flag) { required(flag, "flag") = Comm::from(comm).inter(); }

void api::Comm_remote_size(MPI_Comm comm, int* size) { required(size, "size") = intercommunicator(comm).peer_count(); }

void api::Comm_group(MPI_Comm comm, MPI_Group* group) {
  Group& members = Comm::from(comm).group();
  MPI_Group& result = required(group, "group");
  result = members.publish();
}

void api::Comm_remote_group(MPI_Comm comm, MPI_Group* group) {
  Group& members = intercommunicator(comm).peers();
  MPI_Group& result = required(group, "group");
  result = members.publish();
}

void api::Comm_compare(MPI_Comm comm1, MPI_Comm comm2, int* result) {
  const Comm& first = Comm::from(comm1);
  const Comm& second = Comm::from(comm2);
  static_assert(MPI_CONGRUENT < MPI_SIMILAR && MPI_SIMILAR < MPI_UNEQUAL && MPI_IDENT < MPI_CONGRUENT);
  required(result, "result") = &first == &second ? MPI_IDENT
                                                 : std::max<int>({MPI_CONGRUENT, first.group().compare(second.group()),
                                                                  first.peers().compare(second.peers())});
}

void api::Comm_set_name(MPI_Comm comm, const char* comm_name) {
  Comm& object = Comm::from(comm);
  object.label = object_name(comm_name);
}

void api::Comm_get_name(MPI_Comm comm, char* comm_name, int* resultlen) {
  return_text(comm == MPI_COMM_NULL ? std::string_view("MPI_COMM_NULL") : Comm::from(comm).label, comm_name,
              MPI_MAX_OBJECT_NAME, resultlen);
}

void api::Comm_set_info(MPI_Comm comm, MPI_Info info) { adopt_comm_hints(Comm::from(comm), Hints::of(info)); }

void api::Comm_get_info(MPI_Comm comm, MPI_Info* info_used) {
  Hints used = Comm::from(comm).hints.with_presets(kCommHints);
  used.set(kMemoryKindsKey, kMemoryKinds);
  MPI_Info& result = required(info_used, "info_used");
  result = used.publish();
}

void api::Comm_free(MPI_Comm* comm) {
  freeable_comm(comm).free();
  *comm = MPI_COMM_NULL;
}

void api::Comm_disconnect(MPI_Comm* comm) {
  coll::barrier(freeable_comm(comm));
  Comm_free(comm);
}

void api::Comm_get_parent(MPI_Comm* parent) { required(parent, "parent") = MPI_COMM_NULL; }

}  // namespace belay::mpi
