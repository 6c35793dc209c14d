// The daemon's side of starting: from its ticket to a link with its parent.
#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdlib>

#include "base/error.h"
#include "control/codec.h"
#include "runtime/launch/net/call.h"
#include "runtime/launch/net/network.h"
#include "runtime/launch/notes.h"
#include "runtime/launch/starter.h"
#include "runtime/launch/system/text.h"

namespace belay::launch {
namespace {

constexpr std::chrono::seconds kCallLimit(5);

// By single bytes, since the plan may follow on the same descriptor.
std::string read_ticket_line() {
  constexpr std::size_t kLongestTicket = 1 << 20;
  const Clock::time_point deadline = Clock::now() + std::chrono::milliseconds(Method().timeout_ms);
  std::string line;
  if (isatty(STDIN_FILENO) || !wait_for(STDIN_FILENO, POLLIN, deadline)) return line;
  for (char c; line.size() < kLongestTicket && TEMP_FAILURE_RETRY(read(STDIN_FILENO, &c, 1)) == 1 && c != '\n';)
    line += c;
  return line;
}

Ticket take_ticket() {
  const std::string passed = variable(kTicketVariable);
  unsetenv(kTicketVariable);
  return read_ticket(passed.empty() ? read_ticket_line() : passed);
}

Fd call_with(const Contact& contact, const note::First& first, Clock::time_point deadline) {
  return call(contact, control::encode(first), deadline);
}

note::Assignment check_in(const Ticket& ticket, const Fd& listener, Clock::time_point deadline) {
  note::CheckIn request{.daemon = ticket.daemon, .address = address_of(listener)};
  if (ticket.way == Ticket::Way::kCheckInBySlurmNode) request.slurm_node = variable("SLURMD_NODENAME");
  if (ticket.way == Ticket::Way::kCheckInByHydraRank) request.daemon = whole_number(variable("PMI_RANK")).value_or(-1);
  // The coordinator hangs up if too many are waiting for their parents already.
  for (;; usleep(100'000)) {
    const auto answer = receive_note(call_with(ticket.contact, request, deadline), deadline);
    if (answer) return control::decode<note::Assignment>(*answer);
  }
}

Plan receive_plan(const Fd& parent, Clock::time_point deadline) {
  const std::optional<std::string> plan = receive_note(parent, deadline);
  if (!plan) fail("the job no longer expects this daemon");
  return control::decode<Plan>(*plan);
}

void attach_over_network(Membership& membership, const Ticket& ticket, Clock::time_point deadline) {
  Contact parent = ticket.contact;
  try {
    if (ticket.way != Ticket::Way::kToParent) {
      membership.listener = listen_anywhere();
      note::Assignment assignment = check_in(ticket, membership.listener, deadline);
      membership.self = assignment.daemon;
      parent.address = std::move(assignment.parent);
    }
    membership.parent = call_with(parent, note::Attach{membership.self}, deadline);
  } catch (const Failure& failure) {
    fail("{}; the hosts of a job must be able to open TCP connections to each other, so check the firewall",
         failure.what());
  }
}

}  // namespace

Membership join() {
  std::signal(SIGHUP, SIG_IGN);
  std::signal(SIGPIPE, SIG_IGN);
  const Ticket ticket = take_ticket();
  const Clock::time_point deadline = Clock::now() + std::chrono::milliseconds(ticket.timeout_ms);
  Membership membership{.self = ticket.daemon};
  if (ticket.way == Ticket::Way::kLocal) {
    membership.parent.reset(fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1));
    fcntl(membership.parent.get(), F_SETFL, O_NONBLOCK);
  } else {
    attach_over_network(membership, ticket, deadline);
  }
  // A parent that was not the starter may itself be waiting for its own.
  membership.plan = receive_plan(membership.parent, deadline + std::chrono::milliseconds(ticket.timeout_ms));
  dup2(Fd::open("/dev/null", O_RDONLY).get(), STDIN_FILENO);
  if (ticket.way == Ticket::Way::kCheckInByHydraRank) {
    if (const std::optional<int> pmi = whole_number(variable("PMI_FD"))) fcntl(*pmi, F_SETFD, FD_CLOEXEC);
  }
  return membership;
}

Fd rejoin(const Membership& membership) {
  if (membership.plan.tree.node(membership.self).parent == kCoordinator) fail("the job's coordinator is gone");
  return call_with(membership.plan.coordinator, note::Rejoin{membership.self}, Clock::now() + kCallLimit);
}

}  // namespace belay::launch
