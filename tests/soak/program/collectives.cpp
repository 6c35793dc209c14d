// Collectives that only move data.
#include <functional>

#include "buffer.h"
#include "forms.h"
#include "operations.h"

namespace soak {
namespace {

constexpr int kLongestBlock = 300'000;

// One block for each peer, end to end.
struct Blocks {
  Blocks(int peers, const std::function<Bytes(int peer)>& block) {
    for (int peer = 0; peer < peers; ++peer) {
      const Bytes next = block(peer);
      counts.push_back(static_cast<int>(next.size()));
      offsets.push_back(static_cast<int>(bytes.size()));
      bytes.insert(bytes.end(), next.begin(), next.end());
    }
  }

  std::vector<int> counts;
  std::vector<int> offsets;
  Bytes bytes;
};

// The model of what goes from one rank to another.
class Traffic {
 public:
  explicit Traffic(Step& step) : step_(step), most(step.shared.length(kLongestBlock)), even(step.shared.one_in(2)) {}

  Bytes block(int from, int to) const {
    return pattern(step_.key(from, to), even ? most : step_.key(from, to, 1) % (most + 1));
  }

 private:
  const Step& step_;

 public:
  const int most;
  const bool even;
};

}  // namespace

void broadcast(Step& step) {
  if (step.shared.one_in(4)) return in_some_form(step, MPI_Barrier, MPI_Ibarrier, MPI_Barrier_init, step.comm);
  const int root = step.shared.below(step.size);
  Buffer buffer(step.shared.length(2 << 20), step.own);
  if (step.rank == root) buffer.fill(step.key(root));
  in_some_form(step, MPI_Bcast, MPI_Ibcast, MPI_Bcast_init, buffer.data(), buffer.count, buffer.type, root, step.comm);
  buffer.check(step, step.key(root));
}

void gather_or_scatter(Step& step) {
  const Traffic traffic(step);
  const int root = step.shared.below(step.size);
  const int way = step.shared.below(3);
  const Blocks all(step.size, [&](int peer) { return traffic.block(peer, 0); });
  const int* counts = all.counts.data();
  const int* offsets = all.offsets.data();
  Buffer own(counts[step.rank], step.own);
  if (way == 0) {
    traffic.even ? in_some_form(step, MPI_Scatter, MPI_Iscatter, MPI_Scatter_init, all.bytes.data(), traffic.most,
                                MPI_BYTE, own.data(), own.count, own.type, root, step.comm)
                 : in_some_form(step, MPI_Scatterv, MPI_Iscatterv, MPI_Scatterv_init, all.bytes.data(), counts, offsets,
                                MPI_BYTE, own.data(), own.count, own.type, root, step.comm);
    return own.check(step, step.key(step.rank, 0));
  }
  own.fill(step.key(step.rank, 0));
  Bytes got(all.bytes.size());
  if (way == 1) {
    traffic.even ? in_some_form(step, MPI_Gather, MPI_Igather, MPI_Gather_init, own.data(), own.count, own.type,
                                got.data(), traffic.most, MPI_BYTE, root, step.comm)
                 : in_some_form(step, MPI_Gatherv, MPI_Igatherv, MPI_Gatherv_init, own.data(), own.count, own.type,
                                got.data(), counts, offsets, MPI_BYTE, root, step.comm);
  } else {
    traffic.even ? in_some_form(step, MPI_Allgather, MPI_Iallgather, MPI_Allgather_init, own.data(), own.count,
                                own.type, got.data(), traffic.most, MPI_BYTE, step.comm)
                 : in_some_form(step, MPI_Allgatherv, MPI_Iallgatherv, MPI_Allgatherv_init, own.data(), own.count,
                                own.type, got.data(), counts, offsets, MPI_BYTE, step.comm);
  }
  if (way == 2 || step.rank == root) step.expect_bytes(got, all.bytes, "a gather is wrong");
}

void all_to_all(Step& step) {
  const Traffic traffic(step);
  const Blocks out(step.size, [&](int peer) { return traffic.block(step.rank, peer); });
  const Blocks in(step.size, [&](int peer) { return traffic.block(peer, step.rank); });
  const std::vector<MPI_Datatype> types(step.size, MPI_BYTE);
  Bytes got(in.bytes.size());
  if (traffic.even) {
    const bool in_place = step.shared.one_in(3);
    if (in_place) got = out.bytes;
    in_some_form(step, MPI_Alltoall, MPI_Ialltoall, MPI_Alltoall_init,
                 in_place ? MPI_IN_PLACE : static_cast<const void*>(out.bytes.data()), traffic.most, MPI_BYTE,
                 got.data(), traffic.most, MPI_BYTE, step.comm);
  } else if (step.shared.one_in(3)) {
    in_some_form(step, MPI_Alltoallw, MPI_Ialltoallw, MPI_Alltoallw_init, out.bytes.data(), out.counts.data(),
                 out.offsets.data(), types.data(), got.data(), in.counts.data(), in.offsets.data(), types.data(),
                 step.comm);
  } else {
    in_some_form(step, MPI_Alltoallv, MPI_Ialltoallv, MPI_Alltoallv_init, out.bytes.data(), out.counts.data(),
                 out.offsets.data(), MPI_BYTE, got.data(), in.counts.data(), in.offsets.data(), MPI_BYTE, step.comm);
  }
  step.expect_bytes(got, in.bytes, "an all-to-all is wrong");
}

void neighbour_exchange(Step& step) {
  const int periodic = 1;
  MPI_Comm ring = MPI_COMM_NULL;
  MPI_Cart_create(step.comm, 1, &step.size, &periodic, 0, &ring);
  const int length = step.shared.length(kLongestBlock);
  const Blocks out(2, [&](int side) { return pattern(step.key(step.rank, side), length); });
  const Blocks in(2, [&](int side) { return pattern(step.key(step.neighbour(2 * side - 1), 1 - side), length); });
  Bytes got(in.bytes.size());
  in_some_form(step, MPI_Neighbor_alltoall, MPI_Ineighbor_alltoall, MPI_Neighbor_alltoall_init, out.bytes.data(),
               length, MPI_BYTE, got.data(), length, MPI_BYTE, ring);
  step.expect_bytes(got, in.bytes, "an exchange between neighbours is wrong");
  MPI_Comm_free(&ring);
}

}  // namespace soak
