// Point-to-point operations.
#include <algorithm>
#include <deque>
#include <memory>
#include <thread>

#include "buffer.h"
#include "operations.h"

namespace soak {
namespace {

constexpr int kLongestMessage = 3 << 20;

// One message to the rank so far ahead, and one from the rank so far behind.
struct Shift {
  Shift(Step& step, int most)
      : distance(step.shared.below(step.size)),
        to(step.neighbour(distance)),
        from(step.neighbour(-distance)),
        out(step.shared.length(most), step.own),
        in(out.length, step.own) {
    refill(step);
  }

  void refill(Step& step) {
    const Word key = step.shared.next();
    out.fill(mix(key, step.rank));
    expected = mix(key, from);
  }
  void check(Step& step) const { in.check(step, expected); }

  template <class Call, class... Rest>
  void send(Call call, int tag, MPI_Comm comm, Rest... rest) {
    call(out.data(), out.count, out.type, to, tag, comm, rest...);
  }
  template <class Call, class Last>
  void receive(Call call, int tag, MPI_Comm comm, Last last) {
    call(in.data(), in.count, in.type, from, tag, comm, last);
  }

  const int distance;
  const int to;
  const int from;
  Buffer out;
  Buffer in;
  Word expected = 0;
};

// Objects that outlive their step, on a copy of the world that no wildcard of another step can see.
struct Standing {
  Standing(Step& step, int most) : shift(step, most) { MPI_Comm_dup(step.comm, &comm); }
  Standing(const Standing&) = delete;
  Standing& operator=(const Standing&) = delete;
  ~Standing() {
    for (MPI_Request& request : requests) {
      if (request != MPI_REQUEST_NULL) MPI_Request_free(&request);
    }
    MPI_Comm_free(&comm);
  }

  Shift shift;
  MPI_Comm comm = MPI_COMM_NULL;
  Requests requests{MPI_REQUEST_NULL, MPI_REQUEST_NULL};
};

std::unique_ptr<Standing> persistent;
std::unique_ptr<Standing> lingering;

void finish_lingering(Step& step) {
  if (!lingering) return;
  step.complete(lingering->requests);
  lingering->shift.check(step);
  lingering.reset();
}

// Receives from anyone, in one of the ways that there are.
MPI_Status receive_any(Step& step, int way, int tag, Bytes& bytes) {
  MPI_Status status;
  MPI_Message message = MPI_MESSAGE_NULL;
  const int room = static_cast<int>(bytes.size());
  int found = 0;
  switch (way) {
    case 0: MPI_Recv(bytes.data(), room, MPI_BYTE, MPI_ANY_SOURCE, tag, step.comm, &status); return status;
    case 1: MPI_Probe(MPI_ANY_SOURCE, tag, step.comm, &status); break;
    case 2: MPI_Mprobe(MPI_ANY_SOURCE, tag, step.comm, &message, &status); break;
    case 3:
      while (MPI_Iprobe(MPI_ANY_SOURCE, tag, step.comm, &found, &status), !found) step.back_off();
      break;
    default:
      while (MPI_Improbe(MPI_ANY_SOURCE, tag, step.comm, &found, &message, &status), !found) step.back_off();
  }
  step.dawdle();
  if (message != MPI_MESSAGE_NULL) {
    MPI_Mrecv(bytes.data(), room, MPI_BYTE, &message, MPI_STATUS_IGNORE);
  } else {
    MPI_Recv(bytes.data(), room, MPI_BYTE, status.MPI_SOURCE, status.MPI_TAG, step.comm, MPI_STATUS_IGNORE);
  }
  return status;
}

void cancel_a_receive(Step& step) {
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Status status;
  int cancelled = 0;
  MPI_Irecv(nullptr, 0, MPI_BYTE, MPI_ANY_SOURCE, 32000, step.comm, &request);
  step.dawdle();
  MPI_Cancel(&request);
  MPI_Wait(&request, &status);
  MPI_Test_cancelled(&status, &cancelled);
  step.expect(cancelled, "a receive that nothing matches was not cancelled");
}

}  // namespace

void blocking_messages(Step& step) {
  Shift shift(step, kLongestMessage);
  const int tag = step.tag();
  const int way = step.shared.below(5);
  step.dawdle();
  if (way == 0) {
    MPI_Sendrecv(shift.out.data(), shift.out.count, shift.out.type, shift.to, tag, shift.in.data(), shift.in.count,
                 shift.in.type, shift.from, tag, step.comm, MPI_STATUS_IGNORE);
  } else if (way == 1) {
    shift.in.fill(step.key(step.rank));
    shift.expected = step.key(shift.from);
    MPI_Sendrecv_replace(shift.in.data(), shift.in.count, shift.in.type, shift.to, tag, shift.from, tag, step.comm,
                         MPI_STATUS_IGNORE);
  } else if (way == 2) {
    Bytes space(shift.out.length + MPI_BSEND_OVERHEAD);
    int size = static_cast<int>(space.size());
    MPI_Buffer_attach(space.data(), size);
    shift.send(MPI_Bsend, tag, step.comm);
    shift.out.fill(0);
    step.dawdle();
    shift.receive(MPI_Recv, MPI_ANY_TAG, step.comm, MPI_STATUS_IGNORE);
    void* detached = nullptr;
    MPI_Buffer_detach(&detached, &size);
  } else {
    MPI_Request request = MPI_REQUEST_NULL;
    shift.receive(MPI_Irecv, tag, step.comm, &request);
    if (way == 3) MPI_Barrier(step.comm);
    shift.send(way == 3 ? MPI_Rsend : step.own.one_in(2) ? MPI_Ssend : MPI_Send, tag, step.comm);
    shift.out.fill(0);
    step.complete(request);
  }
  shift.check(step);
}

// All have one tag, so only their order tells them apart.
void nonblocking_messages(Step& step) {
  std::deque<Shift> shifts;
  const int count = 1 + step.shared.below(8);
  for (int made = 0; made < count; ++made) shifts.emplace_back(step, kLongestMessage / count);
  Requests requests;
  for (int sent = 0, posted = 0; sent + posted < 2 * count;) {
    MPI_Request* request = &requests.emplace_back();
    if (posted == count || (sent < count && step.own.one_in(2))) {
      shifts[sent++].send(step.own.one_in(4) ? MPI_Issend : MPI_Isend, step.tag(), step.comm, request);
    } else {
      shifts[posted++].receive(MPI_Irecv, step.own.one_in(4) ? MPI_ANY_TAG : step.tag(), step.comm, request);
    }
    if (step.own.one_in(count)) step.dawdle();
  }
  step.complete(requests);
  for (const Shift& shift : shifts) shift.check(step);
}

// Enough short messages to fill whatever lies between two ranks.
void stream_of_messages(Step& step) {
  const int count = 1 + step.shared.below(600);
  const int most = step.shared.length(4000);
  const int from = step.neighbour(-1);
  std::vector<Bytes> out;
  Requests requests(count);
  for (int index = 0; index < count; ++index) {
    const int length = step.shared.below(most + 1);
    out.push_back(pattern(step.key(step.rank, index), length));
    MPI_Isend(out.back().data(), length, MPI_BYTE, step.neighbour(1), step.tag(), step.comm, &requests[index]);
  }
  step.dawdle();
  for (int index = 0; index < count; ++index) {
    Bytes in(out[index].size());
    MPI_Recv(in.data(), static_cast<int>(in.size()), MPI_BYTE, from, step.tag(), step.comm, MPI_STATUS_IGNORE);
    step.expect_bytes(in, pattern(step.key(from, index), in.size()), "a message of a stream is wrong");
  }
  MPI_Waitall(count, requests.data(), MPI_STATUSES_IGNORE);
}

// The root tells each sender in which place its messages came, and later all compare notes. So a root that is replayed
// with other matches than it had is found out, although the digest holds no order.
void wildcard_messages(Step& step) {
  const int root = step.shared.below(step.size);
  const int each = 1 + step.shared.below(3);
  const int most = step.shared.length(300'000);
  const bool any_tag = step.shared.one_in(3);
  const auto message = [&](int sender, int index) {
    return pattern(step.key(sender, index), step.key(sender, index, 1) % (most + 1));
  };
  std::vector<int> order(each * (step.size - 1));
  std::vector<int> places(each);
  if (step.rank == root) {
    std::vector<int> seen(step.size);
    const int way = step.own.below(5);
    for (int place = 0; place < std::ssize(order); ++place) {
      Bytes bytes(most);
      const MPI_Status status = receive_any(step, way, any_tag ? MPI_ANY_TAG : step.tag(), bytes);
      int length = 0;
      MPI_Get_count(&status, MPI_BYTE, &length);
      bytes.resize(length);
      const int sender = order[place] = status.MPI_SOURCE;
      step.expect(status.MPI_TAG == step.tag(), "a status has the wrong tag");
      step.expect_bytes(bytes, message(sender, seen.at(sender)++), "a wildcard got the wrong message");
      MPI_Send(&place, 1, MPI_INT, sender, step.tag(), step.comm);
    }
  } else {
    for (int index = 0; index < each; ++index) {
      const Bytes bytes = message(step.rank, index);
      step.dawdle();
      MPI_Send(bytes.data(), static_cast<int>(bytes.size()), MPI_BYTE, root, step.tag(), step.comm);
      MPI_Recv(&places[index], 1, MPI_INT, root, step.tag(), step.comm, MPI_STATUS_IGNORE);
    }
  }
  MPI_Bcast(order.data(), static_cast<int>(order.size()), MPI_INT, root, step.comm);
  for (const int place : places) {
    step.expect(step.rank == root || order.at(place) == step.rank, "the root has changed its mind about a match");
  }
  if (step.own.one_in(3)) cancel_a_receive(step);
}

void persistent_messages(Step& step) {
  if (step.shared.one_in(4) || !persistent) {
    persistent = std::make_unique<Standing>(step, kLongestMessage);
    auto& [shift, comm, requests] = *persistent;
    shift.receive(MPI_Recv_init, 0, comm, &requests[0]);
    shift.send(step.own.one_in(3) ? MPI_Ssend_init : MPI_Send_init, 0, comm, &requests[1]);
  }
  persistent->shift.refill(step);
  MPI_Startall(2, persistent->requests.data());
  step.complete(persistent->requests);
  persistent->shift.check(step);
}

void partitioned_messages(Step& step) {
  const int parts = 1 + step.shared.below(6);
  const int length = step.shared.length(200'000);
  const int from = step.neighbour(-1);
  Bytes out(parts * length);
  Bytes in(out.size());
  Requests requests(2);
  MPI_Precv_init(in.data(), parts, length, MPI_BYTE, from, step.tag(), step.comm, MPI_INFO_NULL, &requests[0]);
  MPI_Psend_init(out.data(), parts, length, MPI_BYTE, step.neighbour(1), step.tag(), step.comm, MPI_INFO_NULL,
                 &requests[1]);
  for (int round = step.shared.below(3); round >= 0; --round) {
    const Bytes payload = pattern(step.key(step.rank, round), out.size());
    MPI_Startall(2, requests.data());
    for (const int part : step.own.permutation(parts)) {
      std::copy_n(payload.begin() + part * length, length, out.begin() + part * length);
      MPI_Pready(part, requests[1]);
      if (part == 0) step.dawdle();
    }
    if (step.own.one_in(2)) {
      for (int arrived = 0; MPI_Parrived(requests[0], parts - 1, &arrived), !arrived;) step.back_off();
    }
    step.complete(requests);
    step.expect_bytes(in, pattern(step.key(from, round), in.size()), "a partitioned message is wrong");
  }
  for (MPI_Request& request : requests) MPI_Request_free(&request);
}

// These stay in flight for many steps, until the next of their kind.
void lingering_messages(Step& step) {
  if (lingering && lingering->requests[0] == MPI_REQUEST_NULL) {
    lingering->shift.receive(MPI_Irecv, 0, lingering->comm, &lingering->requests[0]);
  } else if (lingering && lingering->requests[1] == MPI_REQUEST_NULL) {
    lingering->shift.send(MPI_Isend, 0, lingering->comm, &lingering->requests[1]);
  } else {
    finish_lingering(step);
    lingering = std::make_unique<Standing>(step, kLongestMessage);
    auto& [shift, comm, requests] = *lingering;
    step.shared.one_in(3) ? shift.receive(MPI_Irecv, 0, comm, &requests[0])
                          : shift.send(MPI_Isend, 0, comm, &requests[1]);
  }
}

// A rank that is replayed must read the same time again, or its neighbour hears two stories.
void timed_messages(Step& step) {
  const double now = MPI_Wtime();
  double heard[2] = {};
  for (double& each : heard) {
    MPI_Sendrecv(&now, 1, MPI_DOUBLE, step.neighbour(1), step.tag(), &each, 1, MPI_DOUBLE, step.neighbour(-1),
                 step.tag(), step.comm, MPI_STATUS_IGNORE);
    step.dawdle();
  }
  step.expect(heard[0] == heard[1], "a neighbour has changed its mind about the time");
  step.expect(MPI_Wtime() >= now, "the clock has gone back");
}

void threaded_messages(Step& step) {
  std::vector<Communicator> copies(2 + step.shared.below(2), {MPI_COMM_NULL, step.members});
  std::deque<Step> parts;
  for (Communicator& copy : copies) {
    MPI_Comm_dup(step.comm, &copy.handle);
    parts.emplace_back(step.shared.next(), step.number, step.name, copy, true);
  }
  std::vector<std::jthread> threads;
  threads.reserve(parts.size());
  for (Step& part : parts) {
    threads.emplace_back([&part] {
      nonblocking_messages(part);
      part.shared.one_in(2) ? reduction(part) : wildcard_messages(part);
    });
  }
  blocking_messages(step);
  threads.clear();
  for (const Step& part : parts) step.fold(part.digest);
  for (Communicator& copy : copies) MPI_Comm_free(&copy.handle);
}

void finish_messages(Step& step) {
  while (lingering && std::ranges::count(lingering->requests, MPI_REQUEST_NULL) > 0) lingering_messages(step);
  finish_lingering(step);
  persistent.reset();
}

}  // namespace soak
