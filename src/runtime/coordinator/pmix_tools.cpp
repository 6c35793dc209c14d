#include "runtime/coordinator/pmix_tools.h"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cstdlib>
#include <map>

#include "base/error.h"
#include "base/path.h"
#include "base/program.h"
#include "control/codec.h"
#include "control/socket.h"
#include "runtime/launch/hosts/hosts.h"
#include "runtime/launch/net/network.h"
#include "runtime/launch/system/process.h"
#include "runtime/pmi/tool_messages.h"

namespace belay::runtime {
namespace {

constexpr std::chrono::seconds kToolServerPatience{60};

}  // namespace

PmixTools::PrivateFolder::PrivateFolder() {
  const char* named = getenv("TMPDIR");
  const std::string parent = absolute_path(named != nullptr && *named != '\0' ? named : "/tmp");
  path = parent + "/belay-tools-XXXXXX";
  if (mkdtemp(path.data()) == nullptr) fail_errno("--pmix-tools cannot make a folder in TMPDIR, {}", parent);
}

PmixTools::PrivateFolder::~PrivateFolder() {
  try {
    remove_tree(path);
  } catch (const Failure& failure) {
    report(failure.what());
  }
}

PmixTools::PmixTools(io::Loop& loop, const Ports& ports) {
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) fail_errno("cannot serve PMIx tools");
  Fd socket(ends[0]);
  const std::string program = helper_program("belay-pmix-tools");
  server_.emplace(std::vector{program}, pmi::pmix_server_environment(), Fd(ends[1]).get(), -1);

  control::send_frame(socket.get(), control::encode(pmi::tool::Plan{folder_.path, getpid()}));
  const bool answered = launch::wait_for(socket.get(), POLLIN, launch::Clock::now() + kToolServerPatience);
  const auto frame = answered ? control::receive_frame(socket.get()) : std::nullopt;
  if (!frame) fail("the server for --pmix-tools did not start; run {} to see if it lacks a library", program);
  const auto opened = control::decode<pmi::tool::Opened>(*frame);
  if (!opened.error.empty()) fail("the server for --pmix-tools did not start: {}", opened.error);

  link_.emplace(
      loop, std::move(socket),
      io::Link::Events{
          .frame =
              [ports](std::string_view payload) { ports.release(control::decode<pmi::tool::Release>(payload).ranks); },
          .closed = [ports] { ports.say("the server for PMIx tools has died; the job goes on without it"); }});
  report(fmt::format("PMIx tools can attach to pid {}, or through {}", getpid(), opened.rendezvous));
}

void PmixTools::set_table(const std::vector<debug::mpir::Process>& processes) {
  pmi::tool::Table table;
  std::map<std::string, bool> local;
  for (const auto& [host, executable, pid] : processes) {
    if (!local.contains(host)) local[host] = launch::is_this_host(host);
    table.ranks.push_back({host, executable, pid, local[host]});
  }
  link_->send(control::encode(pmi::tool::News{std::move(table)}));
}

void PmixTools::held(int rank, const char* breakpoint) {
  link_->send(control::encode(pmi::tool::News{pmi::tool::Held{rank, breakpoint}}));
}

void PmixTools::released(const std::vector<int>& ranks) {
  link_->send(control::encode(pmi::tool::News{pmi::tool::Release{ranks}}));
}

}  // namespace belay::runtime
