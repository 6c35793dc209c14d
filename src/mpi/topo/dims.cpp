// MPI_Dims_create.

#include <algorithm>
#include <vector>

#include "mpi/api.h"
#include "mpi/core/error.h"

namespace belay::mpi {
namespace {

// Writes a number as a product of `count` factors, largest first, with the least difference between the largest and
// the smallest. Among equals it takes, as MPICH does, the one whose small factors are greatest.
class BalancedFactors {
 public:
  BalancedFactors(int product, int count) : trial_(count, 1) {
    for (int divisor = 1; divisor <= product / divisor; ++divisor) {
      if (product % divisor != 0) continue;
      divisors_.push_back(divisor);
      if (divisor != product / divisor) divisors_.push_back(product / divisor);
    }
    std::sort(divisors_.begin(), divisors_.end());
    search(0, product);
  }

  const std::vector<int>& best() const { return best_; }

 private:
  bool trial_is_better() const {
    if (best_.empty()) return true;
    const int gain = (best_.front() - best_.back()) - (trial_.front() - trial_.back());
    return gain != 0 ? gain > 0
                     : std::lexicographical_compare(best_.rbegin(), best_.rend(), trial_.rbegin(), trial_.rend());
  }

  static bool power_reaches(std::int64_t base, std::size_t exponent, std::int64_t goal) {
    for (std::int64_t power = 1; exponent > 0 && base > 1; --exponent)
      if ((power *= base) >= goal) return true;
    return false;
  }

  // Whether a smallest factor could still be large enough to match the best, with `rest` left for `places`.
  bool promising(int rest, std::size_t places) const {
    if (best_.empty() || places == 0) return true;
    const int needed = trial_.front() - (best_.front() - best_.back());
    return !power_reaches(needed, places, std::int64_t{rest} + 1);
  }

  void search(std::size_t place, int rest) {
    if (rest == 1) {
      if (trial_is_better()) best_ = trial_;
      return;
    }
    const std::size_t places = trial_.size() - place;
    for (const int factor : divisors_) {
      if (factor > rest || (place > 0 && factor > trial_[place - 1])) break;
      if (rest % factor != 0 || !power_reaches(factor, places, rest)) continue;
      trial_[place] = factor;
      if (!promising(rest / factor, places - 1)) break;
      search(place + 1, rest / factor);
    }
    trial_[place] = 1;
  }

  std::vector<int> divisors_;
  std::vector<int> trial_;
  std::vector<int> best_;
};

}  // namespace

void api::Dims_create(int nnodes, int ndims, int dims[]) {
  if (nnodes < 1) error(MPI_ERR_ARG, "the number of nodes is {}; it must be positive", nnodes);
  if (ndims < 0) error(MPI_ERR_DIMS, "the number of dimensions is {}", ndims);
  if (ndims > 0 && !dims) null_argument("dims");
  int rest = nnodes;
  int open = 0;
  for (int axis = 0; axis < ndims; ++axis) {
    if (dims[axis] < 0) error(MPI_ERR_DIMS, "dimension {} has the length {}", axis, dims[axis]);
    if (dims[axis] == 0) {
      ++open;
      continue;
    }
    if (rest % dims[axis] != 0) error(MPI_ERR_DIMS, "the given lengths do not divide {} nodes", nnodes);
    rest /= dims[axis];
  }
  if (open == 0 && rest != 1) error(MPI_ERR_DIMS, "the given lengths do not multiply to {} nodes", nnodes);
  const BalancedFactors factors(rest, open);
  auto next = factors.best().begin();
  for (int axis = 0; axis < ndims; ++axis)
    if (dims[axis] == 0) dims[axis] = *next++;
}

}  // namespace belay::mpi
