// Collectives that compute. The model applies the operation in the order of the ranks.
#include <bit>
#include <cmath>
#include <deque>

#include "forms.h"
#include "operations.h"

namespace soak {
namespace {

// Of two maps x -> ax + b, each packed in a word. It does not commute.
Word compose(Word first, Word second) {
  const auto factor = static_cast<std::uint32_t>((first >> 32) * (second >> 32));
  const auto term = static_cast<std::uint32_t>((second >> 32) * first + second);
  return Word{factor} << 32 | term;
}

void compose_all(void* in, void* in_out, int* count, MPI_Datatype*) {
  auto* results = static_cast<Word*>(in_out);
  for (int index = 0; index < *count; ++index) results[index] = compose(static_cast<Word*>(in)[index], results[index]);
}

double real(Word word) { return std::bit_cast<double>(word); }

class Reduction {
 public:
  Reduction(Step& step, int count) : step_(step), kind_(Kind(step.shared.below(5))), key_(step.shared.next()) {
    for (int index = 0; index < count; ++index) in.push_back(term(step.rank, index));
    out.resize(count);
    if (kind_ == kComposition) MPI_Op_create(compose_all, 0, &op);
    if (kind_ == kMaximum) op = MPI_MAX;
    if (kind_ >= kRealSum) type = MPI_DOUBLE;
  }
  Reduction(const Reduction&) = delete;
  Reduction& operator=(const Reduction&) = delete;
  ~Reduction() {
    if (kind_ == kComposition) MPI_Op_free(&op);
  }

  // `out` must begin with `count` elements, from `first` on, of the result over the first `ranks`.
  void check(int ranks, int first, int count) const {
    for (int index = 0; index < count; ++index) {
      Word wanted = term(0, first + index);
      for (int rank = 1; rank < ranks; ++rank) wanted = combine(wanted, term(rank, first + index));
      const bool close = kind_ >= kRealSum && std::abs(real(out[index]) - real(wanted)) < 1e-11;
      step_.expect(out[index] == wanted || close, "a reduction is wrong");
      step_.fold(out[index]);
    }
  }

  std::vector<Word> in;
  std::vector<Word> out;
  MPI_Datatype type = MPI_UINT64_T;
  MPI_Op op = MPI_SUM;

 private:
  enum Kind { kSum, kMaximum, kComposition, kRealSum };

  Word term(int rank, int index) const {
    const Word word = mix(key_ + rank, index) | Word{1} << 32;
    return kind_ >= kRealSum ? std::bit_cast<Word>(static_cast<double>(static_cast<std::int64_t>(word)) / 3e17) : word;
  }

  Word combine(Word a, Word b) const {
    switch (kind_) {
      case kSum: return a + b;
      case kMaximum: return std::max(a, b);
      case kComposition: return compose(a, b);
      default: return std::bit_cast<Word>(real(a) + real(b));
    }
  }

  Step& step_;
  const Kind kind_;
  const Word key_;
};

int some_count(Step& step) { return step.shared.length(600'000) / static_cast<int>(sizeof(Word)); }

void reduce_and_scatter(Step& step) {
  const int most = some_count(step) / step.size;
  const bool even = step.shared.one_in(2);
  std::vector<int> counts;
  int first = 0;
  int total = 0;
  for (int rank = 0; rank < step.size; ++rank) {
    if (rank == step.rank) first = total;
    total += counts.emplace_back(even ? most : step.shared.below(most + 1));
  }
  Reduction sum(step, total);
  even ? in_some_form(step, MPI_Reduce_scatter_block, MPI_Ireduce_scatter_block, MPI_Reduce_scatter_block_init,
                      sum.in.data(), sum.out.data(), most, sum.type, sum.op, step.comm)
       : in_some_form(step, MPI_Reduce_scatter, MPI_Ireduce_scatter, MPI_Reduce_scatter_init, sum.in.data(),
                      sum.out.data(), counts.data(), sum.type, sum.op, step.comm);
  sum.check(step.size, first, counts[step.rank]);
}

}  // namespace

void reduction(Step& step) {
  const int way = step.shared.below(7);
  if (way == 0) return reduce_and_scatter(step);
  const int count = some_count(step);
  const int root = step.shared.below(step.size);
  Reduction sum(step, count);
  const bool in_place = step.shared.one_in(3) && (way != 1 || step.rank == root);
  if (in_place) sum.out = sum.in;
  const void* in = in_place ? MPI_IN_PLACE : sum.in.data();
  Word* out = sum.out.data();
  int ranks = step.size;
  if (way == 1) {
    in_some_form(step, MPI_Reduce, MPI_Ireduce, MPI_Reduce_init, in, out, count, sum.type, sum.op, root, step.comm);
    if (step.rank != root) return;
  } else if (way == 2) {
    in_some_form(step, MPI_Scan, MPI_Iscan, MPI_Scan_init, in, out, count, sum.type, sum.op, step.comm);
    ranks = step.rank + 1;
  } else if (way == 3) {
    in_some_form(step, MPI_Exscan, MPI_Iexscan, MPI_Exscan_init, in, out, count, sum.type, sum.op, step.comm);
    ranks = step.rank;
  } else {
    in_some_form(step, MPI_Allreduce, MPI_Iallreduce, MPI_Allreduce_init, in, out, count, sum.type, sum.op, step.comm);
  }
  if (ranks > 0) sum.check(ranks, 0, count);
}

// Several are under way at once, while other traffic passes them.
void overlapping_reductions(Step& step) {
  std::deque<Reduction> sums;
  Requests requests(2 + step.shared.below(3));
  for (MPI_Request& request : requests) {
    const int count = some_count(step) / 2;
    Reduction& sum = sums.emplace_back(step, count);
    MPI_Iallreduce(sum.in.data(), sum.out.data(), count, sum.type, sum.op, step.comm, &request);
  }
  step.shared.one_in(2) ? broadcast(step) : nonblocking_messages(step);
  step.complete(requests);
  for (const Reduction& sum : sums) sum.check(step.size, 0, static_cast<int>(sum.out.size()));
}

}  // namespace soak
