#include "runtime/pmi/world.h"

#include <poll.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <map>

#include "arch/guest_switch.h"
#include "base/error.h"
#include "control/codec.h"
#include "control/socket.h"
#include "runtime/pmi/environment.h"
#include "runtime/pmi/helper.h"
#include "runtime/pmi/pmi1.h"
#include "runtime/pmi/pmix_messages.h"
#include "runtime/pmi/scratch.h"

namespace belay::runtime::pmi {
namespace {

// Connected sockets that one descriptor stands for. Each is known by a number of the user's choice.
class SocketSet {
 public:
  SocketSet() : epoll_(epoll_create1(EPOLL_CLOEXEC)) {
    if (!epoll_) fail_errno("cannot serve the MPI library");
  }

  int descriptor() const { return epoll_.get(); }
  // -1 once it is closed.
  int socket(int number) const { return sockets_.contains(number) ? sockets_.at(number).get() : -1; }

  // Returns the other end.
  Fd open(int number) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) fail_errno("cannot serve the MPI library");
    sockets_[number] = Fd(ends[0]);
    Fd other_end(ends[1]);
    epoll_event event{EPOLLIN, {.fd = number}};
    if (epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, ends[0], &event) != 0) fail_errno("cannot serve the MPI library");
    return other_end;
  }

  void close(int number) {
    epoll_ctl(epoll_.get(), EPOLL_CTL_DEL, socket(number), nullptr);
    sockets_.erase(number);
  }

  std::vector<int> readable() const {
    epoll_event events[64];
    const int count = epoll_wait(epoll_.get(), events, std::size(events), 0);
    std::vector<int> numbers(std::max(count, 0));
    for (int i = 0; i < count; ++i) numbers[i] = events[i].data.fd;
    return numbers;
  }

 private:
  Fd epoll_;
  std::map<int, Fd> sockets_;
};

using Exchange = std::function<void(std::string blob)>;

class Server {
 public:
  virtual ~Server() = default;

  virtual void admit(int rank, World::Seat& seat) = 0;
  // Throws a Failure if it cannot go on.
  virtual void on_readable(int socket_number) = 0;
  virtual void gathered(const std::vector<std::string>& blobs) = 0;

  SocketSet sockets;
};

class Pmi1Server final : public Server {
 public:
  Pmi1Server(const WorldPlan& plan, Exchange exchange)
      : size_(plan.hosts.size()),
        protocol_(plan.name, plan.hosts, plan.host,
                  {.reply = [this](int rank, const std::string& line) { send_line(rank, line); },
                   .hang_up = [this](int rank) { sockets.close(rank); },
                   .barrier = std::move(exchange)}) {}

  void admit(int rank, World::Seat& seat) override {
    seat.pmi = sockets.open(rank);
    seat.backend.environment.push_back(fmt::format("PMI_RANK={}", rank));
    seat.backend.environment.push_back(fmt::format("PMI_SIZE={}", size_));
  }

  void on_readable(int rank) override {
    char block[Pmi1::kLongestLine];
    const ssize_t got = recv(sockets.socket(rank), block, sizeof block, MSG_DONTWAIT);
    if (got < 0 && (errno == EAGAIN || errno == EINTR)) return;
    if (got <= 0) return sockets.close(rank);
    protocol_.on_input(rank, {block, static_cast<std::size_t>(got)});
  }

  void gathered(const std::vector<std::string>& blobs) override { protocol_.leave_barrier(blobs); }

 private:
  // A client waits for each reply, so there is always room for one.
  void send_line(int rank, const std::string& line) {
    const ssize_t sent = send(sockets.socket(rank), line.data(), line.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
    if (sent != static_cast<ssize_t>(line.size())) sockets.close(rank);
  }

  std::size_t size_;
  Pmi1 protocol_;
};

class PmixServer final : public Server {
 public:
  PmixServer(const WorldPlan& plan, const Scratch& scratch, Exchange exchange)
      : exchange_(std::move(exchange)),
        helper_({plan.helpers + "/belay-pmix"}, pmix_server_environment(), sockets.open(kLink).get(), scratch.lock()) {
    PmixPlan request{.name = plan.name, .ranks = ranks_by_host(plan.hosts), .scratch = scratch.path()};
    while (plan.hosts[request.ranks.at(request.host).front()] != plan.host) ++request.host;
    control::send_frame(sockets.socket(kLink), control::encode(request));

    constexpr int kPatienceSeconds = 60;
    pollfd answer{sockets.socket(kLink), POLLIN, 0};
    if (TEMP_FAILURE_RETRY(poll(&answer, 1, kPatienceSeconds * 1000)) == 0) {
      fail("the PMIx server did not start within {} s; try --mpi mpich, which needs none", kPatienceSeconds);
    }
    const auto frame = control::receive_frame(answer.fd);
    if (!frame) fail("the PMIx server did not start; run {}/belay-pmix to see if it lacks a library", plan.helpers);
    auto seats = control::decode<PmixSeats>(*frame);
    if (!seats.error.empty()) fail("the PMIx server failed in {}; try --mpi mpich, which needs none", seats.error);
    auto environment = seats.environments.begin();
    for (const int rank : request.ranks[request.host]) environments_[rank] = std::move(*environment++);
  }

  void admit(int rank, World::Seat& seat) override {
    for (const std::string& entry : environments_.at(rank)) set_entry(seat.backend.environment, entry);
  }

  void on_readable(int) override {
    if (auto data = control::receive_frame(sockets.socket(kLink))) return exchange_(std::move(*data));
    sockets.close(kLink);
    fail("the PMIx server has died");
  }

  void gathered(const std::vector<std::string>& blobs) override {
    std::string joined;
    for (const std::string& blob : blobs) joined += blob;
    control::send_frame(sockets.socket(kLink), joined);
  }

 private:
  static constexpr int kLink = 0;

  Exchange exchange_;
  Helper helper_;
  std::map<int, Environment> environments_;
};

}  // namespace

struct World::Parts {
  Callbacks callbacks;
  Scratch scratch;
  control::Backend backend;  // what all ranks have in common
  std::unique_ptr<Server> server;
};

World::World(WorldPlan plan, Callbacks callbacks) : parts_(new Parts{std::move(callbacks), Scratch(plan.helpers)}) {
  const Site site{.one_host = std::ranges::all_of(plan.hosts, [&](int host) { return host == plan.host; }),
                  .has_fabric = host_has_fabric(),
                  .scratch = parts_->scratch.path()};
  parts_->backend = {.library = plan.library.path,
                     .stub = plan.helpers + "/belay-guest",
                     .environment = backend_environment(std::move(plan.environment), plan.library, site),
                     .litter_folder = site.scratch,
                     .switch_by_system_call = !arch::can_write_thread_pointer()};
  Exchange exchange = parts_->callbacks.allgather;
  if (site.one_host) exchange = [this](std::string blob) { gathered({std::move(blob)}); };
  if (plan.library.protocol == Protocol::kPmix) {
    parts_->server = std::make_unique<PmixServer>(plan, parts_->scratch, std::move(exchange));
  } else {
    parts_->server = std::make_unique<Pmi1Server>(plan, std::move(exchange));
  }
}

World::~World() = default;

World::Seat World::seat(int rank) {
  Seat seat{.backend = parts_->backend};
  parts_->server->admit(rank, seat);
  return seat;
}

int World::descriptor() const { return parts_->server->sockets.descriptor(); }

void World::serve() {
  try {
    for (const int number : parts_->server->sockets.readable()) parts_->server->on_readable(number);
  } catch (const Failure& failure) {
    parts_->callbacks.failed(failure.what());
  }
}

void World::gathered(const std::vector<std::string>& blobs) { parts_->server->gathered(blobs); }

}  // namespace belay::runtime::pmi
