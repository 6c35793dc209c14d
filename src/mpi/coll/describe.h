// Each collective, once: from the standard's arguments, through their checks, to an algorithm. The templates take the
// kinds of blocks in arguments.h.
#pragma once

#include <mpi.h>

#include "mpi/coll/arguments.h"

namespace belay::mpi::coll::describe {

// The arguments that all reductions have.
struct Reduced {
  const void* in;
  void* out;
  MPI_Datatype type;
  MPI_Op op;
};

void barrier(Call& call);
void broadcast(Call& call, const Items& data, int root);
template <class All>
void gather(Call& call, const Items& own, const All& all, int root);
template <class All>
void scatter(Call& call, const All& all, const Items& own, int root);
template <class All>
void allgather(Call& call, const Items& own, const All& all);
template <class All>
void alltoall(Call& call, const All& out, const All& in);
template <class All>
void neighbour_allgather(Call& call, const Items& own, const All& all);
template <class All>
void neighbour_alltoall(Call& call, const All& out, const All& in);

void reduce(Call& call, const Reduced& data, MPI_Count count, int root);
void allreduce(Call& call, const Reduced& data, MPI_Count count);
void reduce_scatter_block(Call& call, const Reduced& data, MPI_Count count);
void reduce_scatter(Call& call, const Reduced& data, Counts counts);
void scan(Call& call, const Reduced& data, MPI_Count count);
void exclusive_scan(Call& call, const Reduced& data, MPI_Count count);

// For blocks that need no checks.
void allgather_blocks(Call& call, const Buffer& own, const Blocks& all);
void alltoall_blocks(Call& call, const Blocks& out, const Blocks& in, algorithm::Lengths lengths);

}  // namespace belay::mpi::coll::describe
