#include "runtime/io/link.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/random.h>
#include <sys/socket.h>

#include <cerrno>

#include "base/error.h"
#include "control/socket.h"

namespace belay::runtime::io {

Link::Link(Loop& loop, Fd socket, Events events)
    : socket_(std::move(socket)), events_(std::make_shared<Events>(std::move(events))), watch_(loop, fd(), [this] {
        transmit();
        receive();
      }) {
  fcntl(fd(), F_SETFL, O_NONBLOCK);
}

void Link::send(std::string_view payload, Fd descriptor) {
  if (closed_) return;
  outgoing_.push_back({control::frame(payload), std::move(descriptor)});
  if (outgoing_.size() == 1) transmit();
}

void Link::transmit() {
  while (!outgoing_.empty()) {
    Outgoing& first = outgoing_.front();
    const ssize_t sent = control::send_some(fd(), std::string_view(first.bytes).substr(sent_), first.descriptor.get());
    if (sent < 0 && errno == EAGAIN) break;
    first.descriptor.reset();
    // After an error the reading side finds the end.
    sent_ = sent < 0 ? first.bytes.size() : sent_ + sent;
    if (sent_ < first.bytes.size()) continue;
    outgoing_.pop_front();
    sent_ = 0;
  }
  watch_.want(!closed_, !outgoing_.empty());
}

void Link::receive() {
  if (closed_) return;
  constexpr std::size_t kFairShare = std::size_t{1} << 20;
  char block[65536];
  for (std::size_t total = 0; total < kFairShare;) {
    const ssize_t got = TEMP_FAILURE_RETRY(recv(fd(), block, sizeof block, 0));
    closed_ = got == 0 || (got < 0 && errno != EAGAIN);
    if (got <= 0) break;
    incoming_.append(block, got);
    total += got;
    silent_beats_ = 0;
  }
  watch_.want(!closed_, !closed_ && !outgoing_.empty());

  // The only other owner of the events is the link, so their count tells whether a callback has destroyed it.
  const std::shared_ptr<Events> events = events_;
  std::string bytes = std::move(incoming_);
  std::size_t used = 0;
  while (bytes.size() - used >= control::kFrameHeaderBytes) {
    const std::size_t length = control::frame_length(bytes.data() + used);
    if (bytes.size() - used - control::kFrameHeaderBytes < length) break;
    used += control::kFrameHeaderBytes + length;
    if (length > 0) events->frame(std::string_view(bytes).substr(used - length, length));
    if (events.use_count() == 1) return;
  }
  incoming_ = std::move(bytes.erase(0, used));
  if (closed_) events->closed();
}

void Link::flush() {
  constexpr int kPatienceMs = 2000;
  pollfd writable{fd(), POLLOUT, 0};
  while (!outgoing_.empty() && TEMP_FAILURE_RETRY(poll(&writable, 1, kPatienceMs)) == 1) transmit();
}

void Link::beat() {
  if (outgoing_.empty()) send({});
  ++silent_beats_;
}

Doorway::Doorway(Loop& loop, const std::string& prefix, Visit visit)
    : name_(prefix + random_name(8)),
      listener_(control::listen_abstract(name_)),
      visit_(std::move(visit)),
      watch_(loop, listener_.get(), [this] { admit(); }) {}

void Doorway::admit() {
  Fd socket(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC));
  if (!socket && errno == EMFILE) fail_errno("cannot accept a connection; raise `ulimit -n`");
  if (const auto pid = control::trusted_peer(socket.get())) visit_(std::move(socket), *pid);
}

std::string random_name(std::size_t bytes) {
  std::string raw(bytes, '\0');
  if (getentropy(raw.data(), raw.size()) != 0) fail_errno("cannot get random numbers");
  std::string name;
  for (const unsigned char byte : raw) name += fmt::format("{:02x}", byte);
  return name;
}

}  // namespace belay::runtime::io
