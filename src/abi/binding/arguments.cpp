#include "abi/binding/arguments.h"

#include <cstdio>

#include "abi/entries.h"

namespace belay::abi {
namespace {

struct Shape {
  int peers = 0;
  int sources = 0;
  int destinations = 0;
};

Shape shape_of(void* comm) {
  Shape shape;
  belay_MPI_Comm_shape(static_cast<MPI_Comm>(comm), &shape.peers, &shape.sources, &shape.destinations);
  return shape;
}

}  // namespace

void* allocate(std::size_t count, std::size_t size) {
  if (void* memory = reallocarray(nullptr, count, size)) return memory;
  std::fprintf(stderr, "belay: out of memory for an MPI call's array of %zu elements\n", count);
  belay_MPI_Abort(MPI_COMM_WORLD, MPI_ERR_NO_MEM);
  std::abort();
}

int peers(void* comm) { return shape_of(comm).peers; }
int in_neighbors(void* comm) { return shape_of(comm).sources; }
int out_neighbors(void* comm) { return shape_of(comm).destinations; }

}  // namespace belay::abi
