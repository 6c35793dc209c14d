// Collective cases. The size is that of one rank's block, and the root changes at every step.

#include "micro.h"

namespace micro {
namespace {

enum class Form { blocking, nonblocking };

template <Form kForm, class Blocking, class Nonblocking, class... Args>
void call(Blocking blocking, Nonblocking nonblocking, Args... arguments) {
  if constexpr (kForm == Form::blocking) {
    blocking(arguments..., MPI_COMM_WORLD);
  } else {
    MPI_Request request = MPI_REQUEST_NULL;
    nonblocking(arguments..., MPI_COMM_WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
  }
}

int root_at(long step) { return static_cast<int>(step % ranks); }

// Of stamp(step, rank) over the first `terms` ranks.
double sum_of_stamps(long step, int terms) { return terms * stamp(step) + terms * (terms - 1) / 2.0; }

template <Form kForm>
double barrier(int /*size*/) {
  return time_steps([](long /*step*/) { call<kForm>(MPI_Barrier, MPI_Ibarrier); });
}

template <Form kForm>
double broadcast(int bytes) {
  const Payload payload(bytes);
  return time_steps([&](long step) {
    const int root = root_at(step);
    if (rank == root) payload.write(stamp(step));
    call<kForm>(MPI_Bcast, MPI_Ibcast, payload.data(), bytes, MPI_BYTE, root);
    if (rank != root) payload.check(stamp(step));
  });
}

template <Form kForm>
double reduce(int bytes) {
  const Payload out(bytes), in(bytes);
  return time_steps([&](long step) {
    out.write(stamp(step, rank));
    call<kForm>(MPI_Reduce, MPI_Ireduce, out.data(), in.data(), bytes / 8, MPI_DOUBLE, MPI_SUM, root_at(step));
    if (rank == root_at(step)) in.check(sum_of_stamps(step, ranks));
  });
}

template <Form kForm>
double allreduce(int bytes) {
  const Payload out(bytes), in(bytes);
  return time_steps([&](long step) {
    out.write(stamp(step, rank));
    call<kForm>(MPI_Allreduce, MPI_Iallreduce, out.data(), in.data(), bytes / 8, MPI_DOUBLE, MPI_SUM);
    in.check(sum_of_stamps(step, ranks));
  });
}

double allreduce_in_place(int bytes) {
  const Payload payload(bytes);
  return time_steps([&](long step) {
    payload.write(stamp(step, rank));
    MPI_Allreduce(MPI_IN_PLACE, payload.data(), bytes / 8, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    payload.check(sum_of_stamps(step, ranks));
  });
}

double reduce_scatter(int bytes) {
  const Payload out(bytes, ranks), in(bytes);
  return time_steps([&](long step) {
    for (int to = 0; to < ranks; ++to) out.write(stamp(step + to, rank), to);
    MPI_Reduce_scatter_block(out.data(), in.data(), bytes / 8, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    in.check(sum_of_stamps(step + rank, ranks));
  });
}

double scan(int bytes) {
  const Payload out(bytes), in(bytes);
  return time_steps([&](long step) {
    out.write(stamp(step, rank));
    MPI_Scan(out.data(), in.data(), bytes / 8, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    in.check(sum_of_stamps(step, rank + 1));
  });
}

double gather(int bytes) {
  const Payload out(bytes), in(bytes, ranks);
  return time_steps([&](long step) {
    out.write(stamp(step, rank));
    MPI_Gather(out.data(), bytes, MPI_BYTE, in.data(), bytes, MPI_BYTE, root_at(step), MPI_COMM_WORLD);
    for (int from = 0; from < ranks && rank == root_at(step); ++from) in.check(stamp(step, from), from);
  });
}

double scatter(int bytes) {
  const Payload out(bytes, ranks), in(bytes);
  return time_steps([&](long step) {
    for (int to = 0; to < ranks && rank == root_at(step); ++to) out.write(stamp(step, to), to);
    MPI_Scatter(out.data(), bytes, MPI_BYTE, in.data(), bytes, MPI_BYTE, root_at(step), MPI_COMM_WORLD);
    in.check(stamp(step, rank));
  });
}

template <Form kForm>
double allgather(int bytes) {
  const Payload out(bytes), in(bytes, ranks);
  return time_steps([&](long step) {
    out.write(stamp(step, rank));
    call<kForm>(MPI_Allgather, MPI_Iallgather, out.data(), bytes, MPI_BYTE, in.data(), bytes, MPI_BYTE);
    for (int from = 0; from < ranks; ++from) in.check(stamp(step, from), from);
  });
}

template <class Transpose>
double transposition(int bytes, Transpose transpose) {
  const Payload out(bytes, ranks), in(bytes, ranks);
  return time_steps([&](long step) {
    for (int to = 0; to < ranks; ++to) out.write(stamp(step, rank * ranks + to), to);
    transpose(out.data(), in.data());
    for (int from = 0; from < ranks; ++from) in.check(stamp(step, from * ranks + rank), from);
  });
}

template <Form kForm>
double alltoall(int bytes) {
  return transposition(bytes, [&](char* out, char* in) {
    call<kForm>(MPI_Alltoall, MPI_Ialltoall, out, bytes, MPI_BYTE, in, bytes, MPI_BYTE);
  });
}

double alltoallv(int bytes) {
  const std::vector<int> counts(ranks, bytes);
  std::vector<int> starts(ranks);
  for (int each = 0; each < ranks; ++each) starts[each] = each * bytes;
  return transposition(bytes, [&](char* out, char* in) {
    MPI_Alltoallv(out, counts.data(), starts.data(), MPI_BYTE, in, counts.data(), starts.data(), MPI_BYTE,
                  MPI_COMM_WORLD);
  });
}

}  // namespace

std::vector<Case> collective_cases() {
  constexpr Form kNow = Form::blocking, kLater = Form::nonblocking;
  return {{"barrier", barrier<kNow>},
          {"ibarrier", barrier<kLater>},
          {"bcast", broadcast<kNow>},
          {"ibcast", broadcast<kLater>},
          {"reduce", reduce<kNow>},
          {"ireduce", reduce<kLater>},
          {"allreduce", allreduce<kNow>},
          {"iallreduce", allreduce<kLater>},
          {"allreduce-in-place", allreduce_in_place},
          {"reduce-scatter", reduce_scatter},
          {"scan", scan},
          {"gather", gather},
          {"scatter", scatter},
          {"allgather", allgather<kNow>},
          {"iallgather", allgather<kLater>},
          {"alltoall", alltoall<kNow>},
          {"ialltoall", alltoall<kLater>},
          {"alltoallv", alltoallv}};
}

}  // namespace micro
