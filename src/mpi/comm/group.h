// An ordered set of the job's ranks. It never changes, so communicators share it.
//
// Ranks at equal steps, as in the world or in a row or column of a grid, take no memory per member. Any other group
// keeps a table, and sorts an index for the reverse look-up when first asked.
#pragma once

#include <mpi.h>

#include <cstdint>
#include <vector>

#include "mpi/core/object.h"

namespace belay::mpi {

class Group final : public Handled<Group, MPI_Group, Kind::group> {
 public:
  // From a rank in the group to a rank of the job. Small enough to copy beside a hot path's other data.
  struct Map {
    const int* table = nullptr;
    int first = 0;
    int stride = 1;

    int operator[](int rank) const { return table ? table[rank] : first + rank * stride; }
  };

  // Both return MPI_GROUP_EMPTY for no members.
  static Ref<Group> range(int first, int size, int stride = 1);
  static Ref<Group> of(std::vector<int> job_ranks);
  static void install_empty();

  int size() const { return size_; }
  // This process's rank in the group, or MPI_UNDEFINED.
  int rank() const { return rank_; }
  const Map& map() const { return map_; }
  int job_rank(int rank) const { return map_[rank]; }
  // MPI_UNDEFINED for a process that is no member.
  int rank_of(int job_rank) const;
  bool contains(int job_rank) const { return rank_of(job_rank) != MPI_UNDEFINED; }
  bool is_subset_of(const Group& other) const;
  std::vector<int> job_ranks() const;

  // MPI_IDENT, MPI_SIMILAR or MPI_UNEQUAL.
  int compare(const Group& other) const;
  // Equal, in every process, for groups with the same members in the same order.
  std::uint64_t digest() const;

  // The name() of the session from whose process sets it derives, or 0.
  int session = 0;

 private:
  Group(Map map, int size, std::vector<int> table);

  Map map_;
  int size_;
  int rank_ = MPI_UNDEFINED;
  std::vector<int> table_;
  mutable std::vector<int> by_job_rank_;
};

}  // namespace belay::mpi
