#include "mpi/comm/group.h"

#include <algorithm>
#include <numeric>

#include "mpi/comm/context.h"
#include "mpi/core/process.h"

namespace belay::mpi {

Group::Group(Map map, int size, std::vector<int> table) : map_(map), size_(size), table_(std::move(table)) {
  if (table_.empty()) {
    rank_ = rank_of(process.rank);
    return;
  }
  map_.table = table_.data();
  const auto own = std::find(table_.begin(), table_.end(), process.rank);
  if (own != table_.end()) rank_ = static_cast<int>(own - table_.begin());
}

void Group::install_empty() { (new Group({}, 0, {}))->predefine(MPI_GROUP_EMPTY); }

Ref<Group> Group::range(int first, int size, int stride) {
  if (size == 0) return from(MPI_GROUP_EMPTY);
  return new Group({.first = first, .stride = size == 1 ? 1 : stride}, size, {});
}

Ref<Group> Group::of(std::vector<int> job_ranks) {
  const int size = static_cast<int>(job_ranks.size());
  if (size < 2) return range(size == 0 ? 0 : job_ranks[0], size);
  const int stride = job_ranks[1] - job_ranks[0];
  const auto uneven = [&](int before, int after) { return after - before != stride; };
  if (std::adjacent_find(job_ranks.begin(), job_ranks.end(), uneven) == job_ranks.end())
    return range(job_ranks[0], size, stride);
  return new Group({}, size, std::move(job_ranks));
}

int Group::rank_of(int job_rank) const {
  if (!map_.table) {
    const int distance = job_rank - map_.first;
    const int rank = distance / map_.stride;
    return distance % map_.stride == 0 && rank >= 0 && rank < size_ ? rank : MPI_UNDEFINED;
  }
  if (by_job_rank_.empty()) {
    by_job_rank_.resize(size_);
    std::iota(by_job_rank_.begin(), by_job_rank_.end(), 0);
    std::sort(by_job_rank_.begin(), by_job_rank_.end(), [&](int a, int b) { return table_[a] < table_[b]; });
  }
  const auto found =
      std::partition_point(by_job_rank_.begin(), by_job_rank_.end(), [&](int rank) { return table_[rank] < job_rank; });
  return found != by_job_rank_.end() && table_[*found] == job_rank ? *found : MPI_UNDEFINED;
}

bool Group::is_subset_of(const Group& other) const {
  if (this == &other) return true;
  for (int rank = 0; rank < size_; ++rank)
    if (!other.contains(map_[rank])) return false;
  return true;
}

std::vector<int> Group::job_ranks() const {
  std::vector<int> ranks(size_);
  for (int rank = 0; rank < size_; ++rank) ranks[rank] = map_[rank];
  return ranks;
}

// Both rely on of(), which gives every list of members one form.
int Group::compare(const Group& other) const {
  if (size_ != other.size_) return MPI_UNEQUAL;
  if (map_.first == other.map_.first && map_.stride == other.map_.stride && table_ == other.table_) return MPI_IDENT;
  return is_subset_of(other) ? MPI_SIMILAR : MPI_UNEQUAL;
}

std::uint64_t Group::digest() const {
  std::uint64_t digest = mix_context(mix_context(size_, map_.first), map_.stride);
  for (const int member : table_) digest = mix_context(digest, member);
  return digest;
}

}  // namespace belay::mpi
