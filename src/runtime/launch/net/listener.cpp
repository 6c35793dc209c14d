#include "runtime/launch/net/listener.h"

#include <arpa/inet.h>
#include <sys/socket.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "runtime/launch/net/call.h"
#include "runtime/launch/net/handshake.h"
#include "runtime/launch/net/network.h"

namespace belay::launch {
namespace {

constexpr std::size_t kMostCallers = 128;
constexpr std::chrono::seconds kHandshakeLimit(20);
constexpr std::chrono::milliseconds kPauseWithoutDescriptors(100);

}  // namespace

struct Listener::Caller {
  enum class Awaits { kKnock, kResponse, kLength, kNote };

  // Acts on the bytes that were awaited. Returns false for a stranger.
  bool advance() {
    const std::string got = std::exchange(bytes, {});
    if (awaits == Awaits::kKnock) {
      const std::optional<std::string> challenge = handshake.challenge(got);
      awaits = Awaits::kResponse;
      wanted = Handshake::kResponseBytes;
      return challenge &&
             send(link.get(), challenge->data(), challenge->size(), MSG_NOSIGNAL) == ssize_t(challenge->size());
    }
    if (awaits == Awaits::kResponse) {
      awaits = Awaits::kLength;
      wanted = sizeof(NoteLength);
      return handshake.accepts(got);
    }
    NoteLength length = 0;
    std::memcpy(&length, got.data(), sizeof length);
    awaits = Awaits::kNote;
    wanted = ntohl(length);
    return wanted <= kLongestNote;
  }

  Fd link;
  Handshake handshake;
  Awaits awaits = Awaits::kKnock;
  std::size_t wanted = Handshake::kKnockBytes;
  std::string bytes;
  std::optional<runtime::io::Watch> readable;
  std::optional<runtime::io::Timer> deadline;
};

Listener::Listener(runtime::io::Loop& loop, Fd socket, std::string secret, Admit admit)
    : loop_(loop),
      socket_(std::move(socket)),
      secret_(std::move(secret)),
      admit_(std::move(admit)),
      ready_(loop, socket_.get(), [this] { accept_callers(); }),
      pause_(loop) {}

Listener::~Listener() = default;

void Listener::accept_callers() {
  // A bounded batch, so that a flood leaves the loop its other work.
  for (std::size_t batch = 0; batch < kMostCallers / 4; ++batch) {
    Fd link = accept_caller(socket_);
    if (!link) {
      if (errno == EMFILE || errno == ENFILE) {
        ready_.want(false);
        pause_.once(kPauseWithoutDescriptors, [this] { ready_.want(true); });
      }
      return;
    }
    make_room();
    Handshake handshake(secret_, local_endpoint(link));
    const auto caller = callers_.insert(callers_.end(), Caller{std::move(link), std::move(handshake)});
    caller->readable.emplace(loop_, caller->link.get(), [this, caller] { hear(caller); });
    caller->deadline.emplace(loop_, kHandshakeLimit, [this, caller] { callers_.erase(caller); });
    hear(caller);
  }
}

void Listener::make_room() {
  if (callers_.size() < kMostCallers) return;
  const auto silent = std::find_if(callers_.begin(), callers_.end(),
                                   [](const Caller& caller) { return caller.awaits == Caller::Awaits::kKnock; });
  // Those that knocked are the job's own, and soon through.
  if (silent != callers_.end()) callers_.erase(silent);
}

void Listener::hear(Callers::iterator caller) {
  for (char block[4096];;) {
    if (caller->bytes.size() < caller->wanted) {
      const ssize_t got =
          recv(caller->link.get(), block, std::min(sizeof block, caller->wanted - caller->bytes.size()), 0);
      if (got < 0 && (errno == EAGAIN || errno == EINTR)) return;
      if (got <= 0) break;
      caller->bytes.append(block, got);
    } else if (caller->awaits == Caller::Awaits::kNote) {
      const std::string note = std::move(caller->bytes);
      Fd link = std::move(caller->link);
      callers_.erase(caller);
      return admit_(note, std::move(link));
    } else if (!caller->advance()) {
      break;
    }
  }
  callers_.erase(caller);
}

}  // namespace belay::launch
