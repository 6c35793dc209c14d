// The pool of communicators that steps run on. Every rank has one in each place, though not all the same one.
#include <numeric>

#include "operations.h"

namespace soak {
namespace {

constexpr int kPoolSize = 4;

Communicator split(Step& step) {
  const int colours = 1 + step.shared.below(2);
  const auto colour = [&](int rank) { return static_cast<int>(step.key(rank) % colours); };
  Communicator made;
  int place = 0;
  for (const int rank : step.shared.permutation(step.size)) {
    if (rank == step.rank) place = static_cast<int>(made.members.size());
    if (colour(rank) == colour(step.rank)) made.members.push_back(step.members[rank]);
  }
  if (step.shared.one_in(2)) {
    MPI_Comm_split(step.comm, colour(step.rank), place, &made.handle);
    return made;
  }
  MPI_Group world = MPI_GROUP_NULL;
  MPI_Group group = MPI_GROUP_NULL;
  MPI_Comm_group(MPI_COMM_WORLD, &world);
  MPI_Group_incl(world, static_cast<int>(made.members.size()), made.members.data(), &group);
  step.shared.one_in(2) ? MPI_Comm_create(step.comm, group, &made.handle)
                        : MPI_Comm_create_group(step.comm, group, step.tag(), &made.handle);
  MPI_Group_free(&group);
  MPI_Group_free(&world);
  return made;
}

Communicator duplicate(Step& step, const Communicator& original) {
  Communicator made{MPI_COMM_NULL, original.members};
  if (step.shared.one_in(2)) {
    MPI_Comm_dup(original.handle, &made.handle);
  } else {
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Comm_idup(original.handle, &made.handle, &request);
    step.complete(request);
  }
  return made;
}

void check_members(Step& step, const Communicator& made) {
  std::vector<int> members(made.members.size());
  const int own = world_rank();
  MPI_Allgather(&own, 1, MPI_INT, members.data(), 1, MPI_INT, made.handle);
  step.expect(members == made.members, "a new communicator has the wrong members");
}

}  // namespace

std::vector<Communicator>& communicators() {
  static std::vector<Communicator> pool = [] {
    int size = 0;
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    Communicator world{MPI_COMM_WORLD, std::vector<int>(size)};
    std::iota(world.members.begin(), world.members.end(), 0);
    return std::vector(kPoolSize, world);
  }();
  return pool;
}

void replace_communicator(Step& step) {
  step.dawdle();
  const Communicator made =
      step.shared.one_in(3) ? duplicate(step, communicators()[step.shared.below(kPoolSize)]) : split(step);
  check_members(step, made);
  Communicator& old = communicators()[1 + step.shared.below(kPoolSize - 1)];
  if (old.handle != MPI_COMM_WORLD) MPI_Comm_free(&old.handle);
  old = made;
}

void intercommunicator(Step& step) {
  if (step.size < 2) return;
  const int border = 1 + step.shared.below(step.size - 1);
  const bool high = step.rank >= border;
  MPI_Comm half = MPI_COMM_NULL;
  MPI_Comm bridge = MPI_COMM_NULL;
  MPI_Comm_split(step.comm, high, 0, &half);
  step.dawdle();
  MPI_Intercomm_create(half, 0, step.comm, high ? 0 : border, step.tag(), &bridge);
  const Word own = step.key(step.rank);
  Word got = 0;
  MPI_Allreduce(&own, &got, 1, MPI_UINT64_T, MPI_BXOR, bridge);
  step.fold(got);
  for (int rank = high ? 0 : border; rank < (high ? border : step.size); ++rank) got ^= step.key(rank);
  step.expect(got == 0, "a reduction between two groups is wrong");
  Communicator merged{MPI_COMM_NULL, step.members};
  MPI_Intercomm_merge(bridge, high, &merged.handle);
  check_members(step, merged);
  for (MPI_Comm* each : {&merged.handle, &bridge, &half}) MPI_Comm_free(each);
}

}  // namespace soak
