#include "runtime/launch/rendezvous.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <set>
#include <variant>

#include "base/error.h"
#include "base/path.h"
#include "base/program.h"
#include "control/codec.h"
#include "control/socket.h"
#include "runtime/io/link.h"
#include "runtime/launch/hosts/host_check.h"
#include "runtime/launch/hosts/hosts.h"
#include "runtime/launch/launch_name.h"
#include "runtime/launch/net/call.h"
#include "runtime/launch/net/handshake.h"
#include "runtime/launch/net/listener.h"
#include "runtime/launch/net/network.h"
#include "runtime/launch/system/process.h"

namespace belay::launch {
namespace {

constexpr std::chrono::seconds kOrderLimit(5);

struct Invitation {
  Contact contact;
  std::string socket;  // an abstract one, in place of the contact, if all processes are on one host
  std::vector<std::string> environment;
  BELAY_FIELDS(contact, socket, environment)
};

struct StartDaemon {
  std::string ticket;
  Cpus cpus;  // of all the host's ranks, which the daemon shares out again
  BELAY_FIELDS(ticket, cpus)
};

struct Dismissal {
  int status = 0;
  BELAY_FIELDS(status)
};

using Order = std::variant<StartDaemon, Dismissal>;

// Where the first process takes the others' calls.
class Reception {
 public:
  Reception(runtime::io::Loop& loop, const Meeting& meeting, const Listener::Admit& admit) {
    if (meeting.launch.on_one_host) {
      const auto deadline = Clock::now() + std::chrono::milliseconds(2 * meeting.timeout_ms);
      const auto visit = [admit, deadline](Fd link, int /*pid*/) {
        if (const auto note = receive_note(link, deadline)) admit(*note, std::move(link));
      };
      invitation_.socket = doorway_.emplace(loop, "belay-launch-", visit).name();
    } else {
      Fd socket = listen_anywhere();
      invitation_.contact = {address_of(socket), random_token()};
      listener_.emplace(loop, std::move(socket), invitation_.contact.secret, admit);
    }
  }

  const Invitation& invitation() const { return invitation_; }

 private:
  Invitation invitation_{.environment = own_environment()};
  std::optional<runtime::io::Doorway> doorway_;
  std::optional<Listener> listener_;
};

Fd answer(const Invitation& invitation, const std::string& note, Clock::time_point deadline) {
  if (invitation.socket.empty()) return call(invitation.contact, note, deadline);
  Fd link = control::connect_abstract(invitation.socket);
  if (!link) fail("rank 0 does not answer on {}; the processes of one host must share its network", this_host());
  send_note(link, note, deadline);
  return link;
}

std::string invitation_path(const Meeting& meeting) {
  return fmt::format("{}/.belay-launch-{}", meeting.folder, name_launch(meeting.launch));
}

Seat own_seat(const Meeting& meeting) {
  return {.rank = meeting.launch.rank,
          .host = this_host(),
          .arguments = meeting.arguments,
          .directory = absolute_path("."),
          .cpus = allowed_cpus()};
}

// The first process holds a link to every other.
void allow_more_descriptors(int more) {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = std::min(limit.rlim_max, limit.rlim_cur + more);
  setrlimit(RLIMIT_NOFILE, &limit);
}

// Others may be able to write to the folder, so the secret goes only into a file that was not there before.
void publish(const std::string& path, const Invitation& invitation) {
  std::string draft = path + ".XXXXXX";
  Fd file(mkostemp(draft.data(), O_CLOEXEC));
  if (!file)
    fail("cannot write in {}: {}; give --dir a writable folder that all hosts share", parent_path(path),
         errno_text(errno));
  write_all(file.get(), control::encode(invitation), draft);
  if (close(file.release()) != 0 || rename(draft.c_str(), path.c_str()) != 0) {
    const char* cause = errno_text(errno);
    unlink(draft.c_str());
    fail("cannot write {}: {}", path, cause);
  }
}

Invitation await_invitation(const Meeting& meeting, Clock::time_point deadline) {
  const std::string path = invitation_path(meeting);
  for (useconds_t nap = 1000; Clock::now() < deadline; nap = std::min(2 * nap, 200'000U)) {
    refresh_folder(meeting.folder);
    const Fd file(open(path.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
    // Whoever writes this file decides what runs here.
    if (struct stat owner{}; file && fstat(file.get(), &owner) == 0 && owner.st_uid == geteuid()) {
      return control::decode<Invitation>(read_all(file.get(), path));
    }
    usleep(nap);
  }
  fail("rank {} on {} finds no word from rank 0 in {}; give --dir a folder on a file system that all hosts share",
       meeting.launch.rank, this_host(), meeting.folder);
}

void start_daemon_here(std::optional<Process>& daemon, const StartDaemon& order) {
  run_on(order.cpus);
  Pipe input;
  write_all(input.write.get(), order.ticket, "a daemon's ticket");
  daemon.emplace(Command{.words = {own_program(), "daemon"}, .input = input.read.get(), .outlives_us = true});
}

}  // namespace

Gathering::Gathering(const Meeting& meeting) : seats_(meeting.launch.size), links_(meeting.launch.size) {
  const std::string path = invitation_path(meeting);
  seats_[0] = own_seat(meeting);
  allow_more_descriptors(meeting.launch.size);
  int missing = meeting.launch.size - 1;
  if (missing == 0) return;

  {
    runtime::io::Loop loop;
    const runtime::io::Timer deadline(loop, std::chrono::milliseconds(2 * meeting.timeout_ms), [&] { loop.stop(); });
    // The launcher ends us when another process gives up, and the file should not stay.
    const runtime::io::SignalWatch ended(loop, SIGTERM, [&] { loop.stop(); });
    const Reception reception(loop, meeting, [&](const std::string& note, Fd link) {
      Seat seat = control::decode<Seat>(note);
      if (seat.rank < 1 || seat.rank >= meeting.launch.size || links_[seat.rank]) return;
      links_[seat.rank] = std::move(link);
      seats_[seat.rank] = std::move(seat);
      if (--missing == 0) loop.stop();
    });
    make_private_folder(meeting.folder);
    publish(path, reception.invitation());
    loop.run();
  }
  unlink(path.c_str());

  if (missing > 0) {
    const auto absent = std::find_if(links_.begin() + 1, links_.end(), [](const Fd& link) { return !link; });
    fail(
        "{} of {} processes did not call rank 0 on {}, rank {} among them; start every rank with `belay launch` and "
        "the same --dir, on a file system that all hosts share",
        missing, meeting.launch.size, this_host(), absent - links_.begin());
  }
  for (const Seat& seat : seats_) cpus_[seat.host].insert(seat.cpus.begin(), seat.cpus.end());
  run_on(cpus_of_host(0));
}

Cpus Gathering::cpus_of_host(int rank) {
  const std::set<int>& cpus = cpus_[seats_[rank].host];
  return {cpus.begin(), cpus.end()};
}

void Gathering::start_daemon(int rank, const std::string& ticket) {
  const Order order = StartDaemon{ticket, cpus_of_host(rank)};
  send_note(links_[rank], control::encode(order), Clock::now() + kOrderLimit);
}

void Gathering::dismiss(int status) {
  for (const Fd& link : links_) {
    try {
      if (link) send_note(link, control::encode<Order>(Dismissal{status}), Clock::now() + kOrderLimit);
    } catch (const Failure&) {
      continue;  // Its host was lost, and the job went on without it.
    }
  }
}

int attend(const Meeting& meeting) {
  const Clock::time_point deadline = Clock::now() + std::chrono::milliseconds(meeting.timeout_ms);
  const Invitation invitation = await_invitation(meeting, deadline);
  Seat seat = own_seat(meeting);
  const std::set<std::string> common(invitation.environment.begin(), invitation.environment.end());
  seat.environment = own_environment();
  std::erase_if(seat.environment, [&](const std::string& entry) { return common.contains(entry); });
  const Fd link = answer(invitation, control::encode(seat), deadline);

  // The launcher sends these to every process. The coordinator acts on them, and must find its daemons still there.
  for (const int number : {SIGTERM, SIGINT, SIGUSR1}) std::signal(number, SIG_IGN);
  std::optional<Process> daemon;
  int status = 1;
  while (const std::optional<std::string> note = receive_note(link, Clock::time_point::max())) {
    const Order order = control::decode<Order>(*note);
    if (const auto* dismissal = std::get_if<Dismissal>(&order)) {
      status = dismissal->status;
      break;
    }
    start_daemon_here(daemon, std::get<StartDaemon>(order));
  }
  if (daemon) daemon->wait_until(Clock::now() + kOrderLimit);
  return status;
}

}  // namespace belay::launch
