// How long the arrays of a collective on a communicator are, which the bindings must know to translate them.
#include "abi/entries/support.h"

namespace belay::mpi::api {
namespace {

void count_neighbors(MPI_Comm comm, int* sources, int* destinations) {
  int topology = MPI_UNDEFINED;
  Topo_test(comm, &topology);
  if (topology == MPI_CART) {
    Cartdim_get(comm, sources);
    *destinations = *sources *= 2;
  } else if (topology == MPI_GRAPH) {
    int rank = 0;
    Comm_rank(comm, &rank);
    Graph_neighbors_count(comm, rank, sources);
    *destinations = *sources;
  } else if (topology == MPI_DIST_GRAPH) {
    int weighted = 0;
    Dist_graph_neighbors_count(comm, sources, destinations, &weighted);
  }
}

}  // namespace

void Comm_shape(MPI_Comm comm, int* peers, int* sources, int* destinations) {
  try {
    int inter = 0;
    Comm_test_inter(comm, &inter);
    if (inter) return Comm_remote_size(comm, peers);
    Comm_size(comm, peers);
    count_neighbors(comm, sources, destinations);
  } catch (const Error&) {
    // The collective reports the invalid handle under its own name.
  }
}

}  // namespace belay::mpi::api
