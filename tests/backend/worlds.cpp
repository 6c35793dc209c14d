// backend_worlds HELPERS HOSTS LIBRARY...: tests the backend and its servers without the rest of Belay. HOSTS has one
// digit for each rank, its host. The same processes boot each library in turn, exchange traffic over it, discard it,
// and check that nothing of it is left. Prints each library's name. The word "wait" in place of a library waits for the
// end of the input.
#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <map>

#include "backend/traffic.h"
#include "base/error.h"
#include "base/path.h"
#include "control/codec.h"
#include "control/socket.h"
#include "runtime/pmi/world.h"

namespace {

namespace control = belay::control;
namespace pmi = belay::runtime::pmi;
using belay::fail;
using belay::Fd;

std::size_t resources_held() {
  return belay::list_folder("/proc/self/fd").size() + belay::guest::Freeze().threads().size() +
         (belay::read_file("/proc/self/maps").find("\n2000") != std::string::npos);
}

void be_rank(int link, int rank, int size) {
  const std::size_t held_before = resources_held();
  for (Fd pmi; const auto frame = control::receive_frame(link, &pmi);) {
    auto given = control::decode<control::Backend>(*frame);
    auto backend = belay::transport::boot_backend({given.library, given.stub, given.environment, given.litter_folder,
                                                   given.switch_by_system_call, std::move(pmi), rank, size,
                                                   /*spans_hosts=*/false, link, /*piece=*/100000});
    exchange_traffic(*backend, rank, size);
    control::send_frame(link, backend->library());
    control::receive_frame(link);
    backend.reset();
    if (resources_held() != held_before) fail("the guest left something behind");
    control::send_frame(link, "discarded");
  }
}

Fd start_rank(int rank, int size, std::vector<Fd>& earlier) {
  int ends[2];
  socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
  Fd ours(ends[0]);
  const Fd theirs(ends[1]);
  // A test may stop this rank once it sees the next, and it must still die with this process.
  if (fork() != 0) {
    control::receive_frame(ours.get());
    return ours;
  }
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  control::send_frame(theirs.get(), "tied");
  earlier.clear();
  ours.reset();
  try {
    be_rank(theirs.get(), rank, size);
  } catch (const belay::Failure& failure) {
    belay::report(failure.what());  // before the link closes, which ends the test
    _exit(1);
  }
  _exit(0);
}

class Job {
 public:
  Job(pmi::WorldPlan plan, const std::vector<Fd>& links) : links_(links) {
    const pmi::World::Callbacks callbacks{[this](std::string blob) { blobs_.push_back(std::move(blob)); },
                                          [](const std::string& reason) { fail("{}", reason); }};
    for (std::size_t rank = 0; rank < links.size(); ++rank) {
      plan.host = plan.hosts[rank];
      const auto seat = worlds_.try_emplace(plan.host, plan, callbacks).first->second.seat(static_cast<int>(rank));
      control::send_frame(links[rank].get(), control::encode(seat.backend), seat.pmi.get());
    }
  }

  // Serves the worlds until every rank has said something, and returns that.
  std::string hear_all() {
    std::vector<pollfd> events;
    events.reserve(links_.size() + worlds_.size());
    for (const Fd& link : links_) events.push_back({link.get(), POLLIN, 0});
    for (const auto& [host, world] : worlds_) events.push_back({world.descriptor(), POLLIN, 0});
    std::optional<std::string> said;
    for (std::size_t silent = links_.size(); silent > 0;) {
      poll(events.data(), events.size(), -1);
      serve_worlds();
      for (std::size_t rank = 0; rank < links_.size(); ++rank) {
        if (events[rank].revents == 0) continue;
        if (!(said = control::receive_frame(std::exchange(events[rank].fd, -1)))) fail("rank {} has failed", rank);
        --silent;
      }
    }
    return said.value_or("");
  }

 private:
  void serve_worlds() {
    for (auto& [host, world] : worlds_) world.serve();
    if (blobs_.size() < worlds_.size()) return;
    for (auto& [host, world] : worlds_) world.gathered(blobs_);
    blobs_.clear();
  }

  const std::vector<Fd>& links_;
  std::map<int, pmi::World> worlds_;
  std::vector<std::string> blobs_;
};

}  // namespace

int main(int argc, char** argv) try {
  pmi::WorldPlan plan{.helpers = argv[1]};
  for (const char digit : std::string_view(argv[2])) plan.hosts.push_back(digit - '0');
  for (char** entry = environ; *entry != nullptr; ++entry) plan.environment.emplace_back(*entry);
  std::vector<Fd> links;
  const int size = static_cast<int>(plan.hosts.size());
  links.reserve(size);
  for (int rank = 0; rank < size; ++rank) links.push_back(start_rank(rank, size, links));
  for (int epoch = 3; epoch < argc; ++epoch) {
    if (argv[epoch] == std::string_view("wait")) {
      belay::read_all(STDIN_FILENO, "the input");
      continue;
    }
    plan.name = fmt::format("test{}x{}", getpid(), epoch);
    plan.library = pmi::find_library(argv[epoch], plan.environment);
    Job job(plan, links);
    std::puts(job.hear_all().c_str());
    std::fflush(stdout);
    for (const Fd& link : links) control::send_frame(link.get(), "discard");
    job.hear_all();
  }
  links.clear();
  while (wait(nullptr) > 0) continue;
} catch (const belay::Failure& failure) {
  belay::report(failure.what());
  return 1;
}
