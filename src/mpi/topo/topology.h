// The virtual topology of a communicator, as one rank sees it. It never changes, so duplicates share it.
#pragma once

#include <vector>

namespace belay::mpi {

struct Topology {
  int kind = 0;  // MPI_CART, MPI_GRAPH or MPI_DIST_GRAPH

  // This rank's neighbours, in the order of the neighbourhood collectives. On a grid each dimension gives two, the
  // lower first, with MPI_PROC_NULL beyond an edge.
  std::vector<int> sources;
  std::vector<int> destinations;

  // MPI_CART
  std::vector<int> dims;
  std::vector<int> periods;

  // MPI_GRAPH
  std::vector<int> index;
  std::vector<int> edges;

  // MPI_DIST_GRAPH
  bool weighted = false;
  std::vector<int> source_weights;
  std::vector<int> destination_weights;
};

}  // namespace belay::mpi
