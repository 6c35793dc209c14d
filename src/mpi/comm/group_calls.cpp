// The MPI_Group_* calls.

#include "mpi/api.h"
#include "mpi/comm/create.h"
#include "mpi/core/error.h"

namespace belay::mpi {
namespace {

MPI_Group publish_subgroup(std::vector<int> job_ranks, const Group& origin) {
  return subgroup(origin, std::move(job_ranks))->publish();
}

void check_group_rank(const Group& group, std::int64_t rank) {
  if (rank < 0 || rank >= group.size()) error(MPI_ERR_RANK, "rank {} is not in a group of {}", rank, group.size());
}

void check_list(int length, const void* list, const char* name) {
  if (length < 0) error(MPI_ERR_ARG, "the length of {} is {}", name, length);
  if (length > 0 && !list) null_argument(name);
}

// Distinct ranks of a group, in the order in which a call names them.
class RankSelection {
 public:
  RankSelection(const Group& group, int count, const int* ranks) : group_(group), chosen_(group.size()) {
    check_list(count, ranks, "ranks");
    for (int i = 0; i < count; ++i) choose(ranks[i], MPI_ERR_RANK);
  }

  RankSelection(const Group& group, int count, const int (*ranges)[3]) : group_(group), chosen_(group.size()) {
    check_list(count, ranges, "ranges");
    for (int i = 0; i < count; ++i) {
      const auto [first, last, stride] = ranges[i];
      if (stride == 0 || (stride > 0 && first > last) || (stride < 0 && first < last))
        error(MPI_ERR_ARG, "a range with stride {} does not lead from {} to {}", stride, first, last);
      for (std::int64_t rank = first; stride > 0 ? rank <= last : rank >= last; rank += stride)
        choose(rank, MPI_ERR_ARG);
    }
  }

  MPI_Group included() { return publish_subgroup(std::move(job_ranks_), group_); }

  MPI_Group excluded() const {
    std::vector<int> rest;
    for (int rank = 0; rank < group_.size(); ++rank)
      if (!chosen_[rank]) rest.push_back(group_.job_rank(rank));
    return publish_subgroup(std::move(rest), group_);
  }

 private:
  void choose(std::int64_t rank, int class_of_repeat) {
    check_group_rank(group_, rank);
    if (chosen_[rank]) error(class_of_repeat, "rank {} is named twice", rank);
    chosen_[rank] = 1;
    job_ranks_.push_back(group_.job_rank(static_cast<int>(rank)));
  }

  const Group& group_;
  std::vector<char> chosen_;
  std::vector<int> job_ranks_;
};

// Appends the members of `group` that are, or are not, in `other`.
std::vector<int> filter_members(const Group& group, const Group& other, bool in_other, std::vector<int> result = {}) {
  for (int rank = 0; rank < group.size(); ++rank)
    if (other.contains(group.job_rank(rank)) == in_other) result.push_back(group.job_rank(rank));
  return result;
}

}  // namespace

void api::Group_size(MPI_Group group, int* size) { required(size, "size") = Group::from(group).size(); }

void api::Group_rank(MPI_Group group, int* rank) { required(rank, "rank") = Group::from(group).rank(); }

void api::Group_compare(MPI_Group group1, MPI_Group group2, int* result) {
  required(result, "result") = Group::from(group1).compare(Group::from(group2));
}

void api::Group_translate_ranks(MPI_Group group1, int n, const int ranks1[], MPI_Group group2, int ranks2[]) {
  const Group& from = Group::from(group1);
  const Group& to = Group::from(group2);
  check_list(n, ranks1, "ranks1");
  check_list(n, ranks2, "ranks2");
  for (int i = 0; i < n; ++i)
    if (ranks1[i] != MPI_PROC_NULL) check_group_rank(from, ranks1[i]);
  for (int i = 0; i < n; ++i)
    ranks2[i] = ranks1[i] == MPI_PROC_NULL ? MPI_PROC_NULL : to.rank_of(from.job_rank(ranks1[i]));
}

void api::Group_union(MPI_Group group1, MPI_Group group2, MPI_Group* newgroup) {
  const Group& first = Group::from(group1);
  const Group& second = Group::from(group2);
  MPI_Group& result = required(newgroup, "newgroup");
  result = publish_subgroup(filter_members(second, first, false, first.job_ranks()), first.size() > 0 ? first : second);
}

void api::Group_intersection(MPI_Group group1, MPI_Group group2, MPI_Group* newgroup) {
  const Group& first = Group::from(group1);
  MPI_Group& result = required(newgroup, "newgroup");
  result = publish_subgroup(filter_members(first, Group::from(group2), true), first);
}

void api::Group_difference(MPI_Group group1, MPI_Group group2, MPI_Group* newgroup) {
  const Group& first = Group::from(group1);
  MPI_Group& result = required(newgroup, "newgroup");
  result = publish_subgroup(filter_members(first, Group::from(group2), false), first);
}

void api::Group_incl(MPI_Group group, int n, const int ranks[], MPI_Group* newgroup) {
  MPI_Group& result = required(newgroup, "newgroup");
  result = RankSelection(Group::from(group), n, ranks).included();
}

void api::Group_excl(MPI_Group group, int n, const int ranks[], MPI_Group* newgroup) {
  MPI_Group& result = required(newgroup, "newgroup");
  result = RankSelection(Group::from(group), n, ranks).excluded();
}

void api::Group_range_incl(MPI_Group group, int n, int ranges[][3], MPI_Group* newgroup) {
  MPI_Group& result = required(newgroup, "newgroup");
  result = RankSelection(Group::from(group), n, ranges).included();
}

void api::Group_range_excl(MPI_Group group, int n, int ranges[][3], MPI_Group* newgroup) {
  MPI_Group& result = required(newgroup, "newgroup");
  result = RankSelection(Group::from(group), n, ranges).excluded();
}

void api::Group_free(MPI_Group* group) {
  Group::from(required(group, "group")).withdraw();
  *group = MPI_GROUP_NULL;
}

}  // namespace belay::mpi
