#include "runtime/launch/net/call.h"

#include <arpa/inet.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <vector>

#include "base/error.h"
#include "runtime/launch/net/handshake.h"
#include "runtime/launch/net/network.h"

namespace belay::launch {
namespace {

using std::chrono::milliseconds;

// How long one address has to answer before the next is tried beside it, as in RFC 8305.
constexpr milliseconds kHeadStart(250);

bool send_bytes(const Fd& link, std::string_view bytes, Clock::time_point deadline) {
  while (!bytes.empty()) {
    const ssize_t sent = TEMP_FAILURE_RETRY(send(link.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL | MSG_DONTWAIT));
    if (sent >= 0) {
      bytes.remove_prefix(sent);
    } else if (errno != EAGAIN || !wait_for(link.get(), POLLOUT, deadline)) {
      return false;
    }
  }
  return true;
}

std::optional<std::string> receive_bytes(const Fd& link, std::size_t count, Clock::time_point deadline) {
  std::string bytes(count, '\0');
  for (std::size_t have = 0; have < count;) {
    const ssize_t got = TEMP_FAILURE_RETRY(recv(link.get(), &bytes[have], count - have, MSG_DONTWAIT));
    if (got > 0) {
      have += got;
    } else if (got == 0 || errno != EAGAIN) {
      return std::nullopt;
    } else if (!wait_for(link.get(), POLLIN, deadline)) {
      fail("no answer came in time");
    }
  }
  return bytes;
}

std::string with_length(std::string_view note) {
  const NoteLength length = htonl(note.size());
  return std::string(reinterpret_cast<const char*>(&length), sizeof length).append(note);
}

// Tries the routes side by side, until the listener has proved itself on one.
class Dialer {
 public:
  Dialer(const Contact& contact, std::string_view note) : contact_(contact), note_(note) {
    for (std::string& number : routes_to(contact.address)) routes_.push_back({.number = std::move(number)});
    for (std::size_t i = 0; i < routes_.size(); ++i) routes_[i].due = Clock::now() + i * kHeadStart;
  }

  Fd dial(Clock::time_point deadline) {
    while (Clock::now() < deadline && !routes_.empty()) {
      const Clock::time_point wake = std::min(deadline, begin_due_routes());
      std::vector<pollfd> entries;
      entries.reserve(routes_.size());
      for (const Route& route : routes_)
        entries.push_back({route.link.get(), short(route.handshake ? POLLIN : POLLOUT), 0});
      if (std::all_of(routes_.begin(), routes_.end(), [](const Route& route) { return route.dead; })) break;
      const long wait = std::chrono::ceil<milliseconds>(wake - Clock::now()).count();
      poll(entries.data(), entries.size(), static_cast<int>(std::max(wait, 0L)));
      for (std::size_t i = 0; i < routes_.size(); ++i) {
        if (entries[i].revents && advance(routes_[i], deadline)) return std::move(routes_[i].link);
      }
    }
    std::string tried;
    for (const Route& route : routes_)
      tried += fmt::format("{}{}: {}", tried.empty() ? "" : ", ", route.number, route.fault);
    fail("cannot reach {} on TCP port {} ({})", contact_.address.host, contact_.address.port,
         tried.empty() ? "it has no address apart from this host's" : tried);
  }

 private:
  struct Route {
    std::string number;
    Clock::time_point due;
    Fd link;
    std::optional<Handshake> handshake;
    std::string challenge;
    const char* fault = "no answer";
    milliseconds pause{10};
    bool dead = false;
  };

  // Returns when the next one is due.
  Clock::time_point begin_due_routes() {
    Clock::time_point next = Clock::time_point::max();
    bool hopeful = false;  // whether an earlier route may still succeed
    for (Route& route : routes_) {
      if (!route.dead && !route.link && (route.due <= Clock::now() || (!hopeful && !route.handshake))) {
        route.handshake.reset();
        route.challenge.clear();
        route.link = begin_connect(route.number, contact_.address.port);
        if (!route.link) give_up(route, errno_text(errno));
      }
      if (!route.dead && !route.link) next = std::min(next, route.due);
      hopeful |= !route.dead;
    }
    return next;
  }

  static void give_up(Route& route, const char* fault) {
    route.link.reset();
    route.fault = fault;
    route.dead = true;
  }

  bool advance(Route& route, Clock::time_point deadline) {
    if (!route.handshake) {
      route.handshake.emplace(contact_.secret, endpoint(route.number, contact_.address.port));
      if (!send_bytes(route.link, route.handshake->knock(), deadline)) give_up(route, errno_text(errno));
      return false;
    }
    char bytes[Handshake::kChallengeBytes];
    const ssize_t got = recv(route.link.get(), bytes, sizeof bytes - route.challenge.size(), 0);
    if (got <= 0) {
      // A listener that is crowded hangs up on some, so call again.
      route.link.reset();
      route.fault = "it does not know this job";
      route.due = Clock::now() + route.pause;
      route.pause = std::min(2 * route.pause, kHeadStart);
      return false;
    }
    route.challenge.append(bytes, got);
    if (route.challenge.size() < sizeof bytes) return false;
    const std::optional<std::string> response = route.handshake->respond(route.challenge);
    if (response && send_bytes(route.link, *response + with_length(note_), deadline)) return true;
    give_up(route, "another program listens there");
    return false;
  }

  const Contact& contact_;
  std::string_view note_;
  std::vector<Route> routes_;
};

}  // namespace

Fd call(const Contact& contact, std::string_view note, Clock::time_point deadline) {
  return Dialer(contact, note).dial(deadline);
}

void send_note(const Fd& link, std::string_view note, Clock::time_point deadline) {
  if (!send_bytes(link, with_length(note), deadline)) fail_errno("cannot send to another process of the job");
}

std::optional<std::string> receive_note(const Fd& link, Clock::time_point deadline) {
  const std::optional<std::string> header = receive_bytes(link, sizeof(NoteLength), deadline);
  if (!header) return std::nullopt;
  NoteLength length = 0;
  std::memcpy(&length, header->data(), sizeof length);
  if (ntohl(length) > kLongestNote) fail("another process of the job sent a note of {} bytes", ntohl(length));
  return receive_bytes(link, ntohl(length), deadline);
}

}  // namespace belay::launch
