// The collective algorithms. Each chooses its method from arguments that are the same in all ranks, and ends with
// everything awaited. Given a Shape rather than a Team, it goes by hosts where that pays.
//
// For MPI_IN_PLACE pass the same memory as input and output. Arguments that only the root uses are ignored elsewhere.
#pragma once

#include <cstddef>

#include "mpi/coll/algorithm/blocks.h"
#include "mpi/coll/algorithm/reducer.h"
#include "mpi/coll/algorithm/schedule.h"
#include "mpi/coll/algorithm/team.h"

namespace belay::mpi::algorithm {

// Whether all blocks are known, in every rank, to be as long. Only then can a rank forward blocks that it has no counts
// for.
enum class Lengths { equal, varying };

// rooted.cpp
void signal_root(Schedule& schedule, const Team& team);
void signal_from_root(Schedule& schedule, const Team& team);
void broadcast(Schedule& schedule, const Team& team, const Buffer& data, int root);
void broadcast(Schedule& schedule, const Shape& shape, const Buffer& data, int root);
void gather(Schedule& schedule, const Team& team, const Buffer& own, const Blocks& all, Lengths lengths, int root);
void scatter(Schedule& schedule, const Team& team, const Blocks& all, const Buffer& own, Lengths lengths, int root);

// exchange.cpp
void barrier(Schedule& schedule, const Shape& shape);
void allgather(Schedule& schedule, const Team& team, const Buffer& own, const Blocks& all);
void allgather(Schedule& schedule, const Shape& shape, const Buffer& own, const Blocks& all);
void alltoall(Schedule& schedule, const Team& team, const Blocks& out, const Blocks& in, Lengths lengths);
void alltoall_in_place(Schedule& schedule, const Team& team, const Blocks& blocks, Lengths lengths);

// reductions.cpp. Every rank of an allreduce gets the same bits.
void reduce(Reducer& reducer, const Shape& shape, const std::byte* in, std::byte* out, std::size_t count, int root);
void allreduce(Reducer& reducer, const Shape& shape, const std::byte* in, std::byte* out, std::size_t count);
void reduce_scatter(Reducer& reducer, const Shape& shape, const std::byte* in, const Partition& parts, std::byte* out);
void scan(Reducer& reducer, const Team& team, const std::byte* in, std::byte* out, std::size_t count);
void exclusive_scan(Reducer& reducer, const Team& team, const std::byte* in, std::byte* out, std::size_t count);

// Between the two groups of an intercommunicator.
namespace inter {

struct Groups {
  const Shape& local;
  int remote_size;  // the remote ranks are the schedule's first peers
};

// A rooted operation has a function for the root and one for the ranks of the other group.
void broadcast_as_root(Schedule& schedule, const Buffer& data);
void broadcast_from(Schedule& schedule, const Groups& groups, const Buffer& data, int root);
void gather_as_root(Schedule& schedule, const Groups& groups, const Blocks& all);
void scatter_as_root(Schedule& schedule, const Groups& groups, const Blocks& all);
void reduce_as_root(Reducer& reducer, std::byte* out, std::size_t count);
void reduce_to(Reducer& reducer, const Groups& groups, const std::byte* in, std::size_t count, int root);

void barrier(Schedule& schedule, const Groups& groups);
void allgather(Schedule& schedule, const Groups& groups, const Buffer& own, const Blocks& all);
void alltoall(Schedule& schedule, const Groups& groups, const Blocks& out, const Blocks& in);
void allreduce(Reducer& reducer, const Groups& groups, const std::byte* in, std::byte* out, std::size_t count);
void reduce_scatter(Reducer& reducer, const Groups& groups, const std::byte* in, const Partition& parts,
                    std::byte* out);

}  // namespace inter

}  // namespace belay::mpi::algorithm
