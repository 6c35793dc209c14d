#include "control/socket.h"

#include <endian.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "base/error.h"
#include "control/codec.h"

namespace belay::control {
namespace {

struct AbstractAddress {
  explicit AbstractAddress(std::string_view name) : size(offsetof(sockaddr_un, sun_path) + 1 + name.size()) {
    if (name.size() >= sizeof address.sun_path) fail("the socket name '{}' is too long", name);
    name.copy(address.sun_path + 1, name.size());
  }
  const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&address); }

  sockaddr_un address{.sun_family = AF_UNIX};
  socklen_t size;
};

Fd unix_socket(int flags) {
  Fd fd(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | flags, 0));
  if (!fd) fail_errno("cannot make a socket");
  return fd;
}

bool receive_exactly(int socket, char* bytes, std::size_t size, Fd& descriptor) {
  while (size > 0) {
    const ssize_t got = receive_some(socket, bytes, size, descriptor);
    if (got <= 0) return false;
    bytes += got;
    size -= got;
  }
  return true;
}

}  // namespace

std::string frame(std::string_view payload) {
  const std::uint32_t length = htole32(payload.size());
  std::string bytes;
  bytes.reserve(sizeof length + payload.size());
  bytes.append(reinterpret_cast<const char*>(&length), sizeof length).append(payload);
  return bytes;
}

std::size_t frame_length(const char* header) {
  std::uint32_t length = 0;
  std::memcpy(&length, header, sizeof length);
  if (le32toh(length) > kMaxEncodedBytes) Decoder::refuse();
  return le32toh(length);
}

ssize_t send_some(int socket, std::string_view bytes, int descriptor) {
  iovec part{const_cast<char*>(bytes.data()), bytes.size()};
  msghdr message{.msg_iov = &part, .msg_iovlen = 1};
  alignas(cmsghdr) char extra[CMSG_SPACE(sizeof descriptor)] = {};
  if (descriptor >= 0) {
    message.msg_control = extra;
    message.msg_controllen = sizeof extra;
    cmsghdr* header = CMSG_FIRSTHDR(&message);
    *header = {.cmsg_len = CMSG_LEN(sizeof descriptor), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    std::memcpy(CMSG_DATA(header), &descriptor, sizeof descriptor);
  }
  return TEMP_FAILURE_RETRY(sendmsg(socket, &message, MSG_NOSIGNAL));
}

ssize_t receive_some(int socket, char* bytes, std::size_t size, Fd& descriptor) {
  iovec part{bytes, size};
  alignas(cmsghdr) char extra[CMSG_SPACE(sizeof(int))];
  msghdr message{.msg_iov = &part, .msg_iovlen = 1, .msg_control = extra, .msg_controllen = CMSG_LEN(sizeof(int))};
  const ssize_t got = TEMP_FAILURE_RETRY(recvmsg(socket, &message, MSG_CMSG_CLOEXEC));
  const cmsghdr* header = got > 0 ? CMSG_FIRSTHDR(&message) : nullptr;
  if (header && header->cmsg_level == SOL_SOCKET && header->cmsg_type == SCM_RIGHTS) {
    int number = -1;
    std::memcpy(&number, CMSG_DATA(header), sizeof number);
    descriptor.reset(number);
  }
  return got;
}

bool send_frame(int socket, std::string_view payload, int descriptor) {
  const std::string bytes = frame(payload);
  for (std::string_view left = bytes; !left.empty(); descriptor = -1) {
    const ssize_t sent = send_some(socket, left, descriptor);
    if (sent < 0) return false;
    left.remove_prefix(sent);
  }
  return true;
}

std::optional<std::string> receive_frame(int socket, Fd* descriptor) {
  Fd unwanted;
  Fd& received = descriptor ? *descriptor : unwanted;
  char header[kFrameHeaderBytes];
  if (!receive_exactly(socket, header, sizeof header, received)) return std::nullopt;
  // The length is only a claim, so the buffer grows with what arrives.
  constexpr std::size_t kFirstPiece = 1 << 16;
  std::string payload;
  for (const std::size_t length = frame_length(header); payload.size() < length;) {
    const std::size_t done = payload.size();
    payload.resize(std::min(length, 2 * done + kFirstPiece));
    if (!receive_exactly(socket, payload.data() + done, payload.size() - done, received)) return std::nullopt;
  }
  return payload;
}

Fd listen_abstract(std::string_view name) {
  const AbstractAddress address(name);
  Fd fd = unix_socket(SOCK_NONBLOCK);
  if (bind(fd.get(), address.get(), address.size) != 0 || listen(fd.get(), SOMAXCONN) != 0) {
    fail_errno("cannot listen on the socket @{}", name);
  }
  return fd;
}

Fd connect_abstract(std::string_view name, IfBusy if_busy) {
  const AbstractAddress address(name);
  Fd fd = unix_socket(if_busy == IfBusy::kGiveUp ? SOCK_NONBLOCK : 0);
  if (TEMP_FAILURE_RETRY(connect(fd.get(), address.get(), address.size)) != 0) return {};
  if (!trusted_peer(fd.get())) fail("the socket @{} belongs to another user; only a job's owner can control it", name);
  if (if_busy == IfBusy::kGiveUp) fcntl(fd.get(), F_SETFL, 0);
  return fd;
}

std::optional<pid_t> trusted_peer(int socket) {
  ucred peer{};
  socklen_t size = sizeof peer;
  if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0 || peer.uid != geteuid()) return std::nullopt;
  return peer.pid;
}

}  // namespace belay::control
