// Point-to-point cases. Those for a pair use ranks 0 and 1.

#include <thread>

#include "micro.h"

namespace micro {
namespace {

void ping_pong(const Payload& out, const Payload& in, int bytes, long step, MPI_Comm comm = MPI_COMM_WORLD) {
  for (int sender = 0; sender < 2 && rank < 2; ++sender) {
    if (rank == sender) {
      out.write(stamp(step));
      MPI_Send(out.data(), bytes, MPI_BYTE, 1 - rank, 0, comm);
    } else {
      MPI_Recv(in.data(), bytes, MPI_BYTE, sender, 0, comm, MPI_STATUS_IGNORE);
      in.check(stamp(step));
    }
  }
}

// One way.
double latency(int bytes) {
  const Payload out(bytes), in(bytes);
  return time_steps([&](long step) { ping_pong(out, in, bytes, step); }) / 2;
}

// One message of a window that goes one way: the message rate for short ones, the bandwidth for long ones.
double stream(int bytes) {
  const int window = std::clamp((4 << 20) / std::max(bytes, 1), 1, 64);
  const Payload payload(bytes, window);
  std::vector<MPI_Request> requests(window);
  const double seconds = time_steps([&](long step) {
    if (rank == 0) {
      for (int slot = 0; slot < window; ++slot) {
        payload.write(stamp(step, slot), slot);
        MPI_Isend(payload.data(slot), bytes, MPI_BYTE, 1, 0, MPI_COMM_WORLD, &requests[slot]);
      }
      MPI_Waitall(window, requests.data(), MPI_STATUSES_IGNORE);
      MPI_Recv(nullptr, 0, MPI_BYTE, 1, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    } else if (rank == 1) {
      for (int slot = 0; slot < window; ++slot) {
        MPI_Irecv(payload.data(slot), bytes, MPI_BYTE, 0, 0, MPI_COMM_WORLD, &requests[slot]);
      }
      MPI_Waitall(window, requests.data(), MPI_STATUSES_IGNORE);
      MPI_Send(nullptr, 0, MPI_BYTE, 0, 1, MPI_COMM_WORLD);
      for (int slot = 0; slot < window; ++slot) payload.check(stamp(step, slot), slot);
    }
  });
  return seconds / window;
}

// Every rank sends to the next while it receives from the one before.
double exchange(int bytes) {
  const Payload out(bytes), in(bytes);
  const int next = (rank + 1) % ranks, previous = (rank + ranks - 1) % ranks;
  return time_steps([&](long step) {
    std::array<MPI_Request, 2> requests{};
    MPI_Irecv(in.data(), bytes, MPI_BYTE, previous, 0, MPI_COMM_WORLD, &requests[0]);
    out.write(stamp(step, rank));
    MPI_Isend(out.data(), bytes, MPI_BYTE, next, 0, MPI_COMM_WORLD, &requests[1]);
    MPI_Waitall(2, requests.data(), MPI_STATUSES_IGNORE);
    in.check(stamp(step, previous));
  });
}

// One way, for runs of doubles at the given places.
double typed_latency(MPI_Datatype type, const std::vector<int>& starts, int span) {
  MPI_Type_commit(&type);
  std::vector<double> out(span), in(span);
  const double seconds = time_steps([&](long step) {
    for (int sender = 0; sender < 2 && rank < 2; ++sender) {
      if (rank == sender) {
        for (const int start : starts) out[start] = stamp(step);
        MPI_Send(out.data(), 1, type, 1 - rank, 0, MPI_COMM_WORLD);
      } else {
        MPI_Recv(in.data(), 1, type, sender, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        for (const int start : starts) expect(in[start] == stamp(step));
      }
    }
  });
  MPI_Type_free(&type);
  return seconds / 2;
}

template <int kRun>
double strided(int bytes) {
  std::vector<int> starts(bytes / 8 / kRun);
  for (int run = 0; run < bytes / 8 / kRun; ++run) starts[run] = 2 * run * kRun;
  MPI_Datatype type = MPI_DATATYPE_NULL;
  MPI_Type_vector(static_cast<int>(starts.size()), kRun, 2 * kRun, MPI_DOUBLE, &type);
  return typed_latency(type, starts, bytes / 4);
}

// Runs of one to seven doubles.
double indexed(int bytes) {
  std::vector<int> starts, lengths;
  int span = 0;
  for (int left = bytes / 8; left > 0; left -= lengths.back()) {
    starts.push_back(span);
    lengths.push_back(std::min(left, 1 + span * 5 % 7));
    span += lengths.back() + 1 + span % 3;
  }
  MPI_Datatype type = MPI_DATATYPE_NULL;
  MPI_Type_indexed(static_cast<int>(starts.size()), lengths.data(), starts.data(), MPI_DOUBLE, &type);
  return typed_latency(type, starts, span);
}

// One way, while a second thread of each rank does the same on a communicator of its own.
double two_threads(int bytes) {
  constexpr int kRoundTrips = 200;
  std::array<MPI_Comm, 2> comms{};
  for (MPI_Comm& comm : comms) MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  const auto play = [&](MPI_Comm comm) {
    const Payload out(bytes), in(bytes);
    for (int trip = 0; trip < kRoundTrips; ++trip) ping_pong(out, in, bytes, trip, comm);
  };
  const double seconds = time_steps([&](long /*step*/) {
    std::thread second(play, comms[1]);
    play(comms[0]);
    second.join();
  });
  for (MPI_Comm& comm : comms) MPI_Comm_free(&comm);
  return seconds / (4 * kRoundTrips);
}

// One of `count` messages with distinct tags, matched in the reverse of the order in which they, or their receives,
// wait.
template <bool kReceivesFirst>
double backlog(int count) {
  std::vector<long> values(count);
  std::vector<MPI_Request> requests(count);
  const double seconds = time_steps([&](long step) {
    const bool early = rank == (kReceivesFirst ? 1 : 0);
    if (!early) MPI_Barrier(MPI_COMM_WORLD);
    for (int index = 0; index < count && rank < 2; ++index) {
      const int tag = early ? index : count - 1 - index;
      if (rank == 0) {
        values[tag] = step + tag;
        MPI_Isend(&values[tag], 1, MPI_LONG, 1, tag, MPI_COMM_WORLD, &requests[index]);
      } else {
        MPI_Irecv(&values[tag], 1, MPI_LONG, 0, tag, MPI_COMM_WORLD, &requests[index]);
      }
    }
    if (early) MPI_Barrier(MPI_COMM_WORLD);
    if (rank >= 2) return;
    MPI_Waitall(count, requests.data(), MPI_STATUSES_IGNORE);
    for (int tag = 0; tag < count; ++tag) expect(values[tag] == step + tag);
  });
  return seconds / count;
}

// A send that goes nowhere: the cost of getting into the library and out again.
double empty_call(int /*size*/) {
  const double value = 0;
  return time_steps([&](long /*step*/) { MPI_Send(&value, 1, MPI_DOUBLE, MPI_PROC_NULL, 0, MPI_COMM_WORLD); });
}

}  // namespace

std::vector<Case> message_cases() {
  return {{"latency", latency},
          {"stream", stream},
          {"exchange", exchange},
          {"strided-doubles", strided<1>},
          {"strided-rows", strided<16>},
          {"indexed", indexed},
          {"thread-multiple", latency},
          {"two-threads", two_threads},
          {"pending-receives", backlog<true>},
          {"unexpected-messages", backlog<false>},
          {"empty-call", empty_call}};
}

}  // namespace micro
