#include "mpi/topo/access.h"

#include <algorithm>

#include "mpi/api.h"
#include "mpi/comm/create.h"

namespace belay::mpi {

const Topology& topology_of(const Comm& comm, int kind) {
  if (!comm.topology() || comm.topology()->kind != kind)
    error(MPI_ERR_TOPOLOGY, "the communicator has no {} topology",
          kind == MPI_CART    ? "Cartesian"
          : kind == MPI_GRAPH ? "graph"
                              : "distributed graph");
  return *comm.topology();
}

void check_topology_rank(int rank, int size) {
  if (rank < 0 || rank >= size) error(MPI_ERR_RANK, "rank {} is not in a topology of {}", rank, size);
}

Ref<Comm> leading_ranks(Comm& parent, int count) {
  if (count == parent.size()) return parent.duplicate();
  const std::uint64_t context = parent.next_context();
  if (parent.rank() >= count) return {};
  std::vector<int> members = parent.group().job_ranks();
  members.resize(count);
  return make<Comm>(context, subgroup(parent.group(), std::move(members)));
}

void return_list(std::span<const int> list, int room, int* out, const char* name) {
  if (room < 0) error(MPI_ERR_ARG, "the length of {} is {}", name, room);
  const std::size_t count = std::min<std::size_t>(list.size(), room);
  if (count > 0 && !out) null_argument(name);
  std::copy_n(list.begin(), count, out);
}

void api::Topo_test(MPI_Comm comm, int* status) {
  const Topology* topology = Comm::from(comm).topology();
  required(status, "status") = topology ? topology->kind : MPI_UNDEFINED;
}

}  // namespace belay::mpi
