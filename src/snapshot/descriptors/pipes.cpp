// Pipes and socket pairs, with the bytes in them. Only those that lead to no other process can be saved.
#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <algorithm>

#include "base/error.h"
#include "snapshot/descriptors/resource.h"
#include "snapshot/identity.h"

namespace belay::snapshot {
namespace {

short poll_now(int fd) {
  pollfd polled{fd, POLLRDHUP, 0};
  arch::syscall(SYS_poll, &polled, 1, 0);
  return polled.revents;
}

class PipeEnd : public Resource {
 public:
  // The first end that can read carries the contents.
  PipeEnd(const OpenFile& file, bool carries_contents)
      : file_(file), capacity_(arch::syscall(SYS_fcntl, file.number, F_GETPIPE_SZ)) {
    int bytes = 0;
    if (!carries_contents || arch::syscall(SYS_ioctl, file.number, FIONREAD, &bytes) < 0 || bytes == 0) return;
    int ends[2] = {-1, -1};
    arch::syscall(SYS_pipe2, ends, O_CLOEXEC);
    const Fd reader(ends[0]);
    const Fd writer(ends[1]);
    arch::syscall(SYS_fcntl, writer.get(), F_SETPIPE_SZ, capacity_);
    contents_.resize(bytes);
    if (system_call(SYS_tee, file.number, writer.get(), bytes, SPLICE_F_NONBLOCK) != bytes ||
        system_call(SYS_read, reader.get(), contents_.data(), bytes) != bytes) {
      fail_errno("cannot copy the contents of descriptor {} ({})", file.number, file.path);
    }
  }

  Fd reopen(Reopening& reopening) const override {
    Fd& both_ends = reopening.backing(file_.path);
    if (!both_ends) {
      int ends[2] = {-1, -1};
      system_call(SYS_pipe2, ends, 0);
      const Fd writer(ends[1]);
      both_ends = reopening.open_again(reopening.lift(ends[0], "a pipe"), O_RDWR);
      arch::syscall(SYS_fcntl, both_ends.get(), F_SETPIPE_SZ, capacity_);
      arch::syscall(SYS_fcntl, both_ends.get(), F_SETFL, O_NONBLOCK);
    }
    if (system_call(SYS_write, both_ends.get(), contents_.data(), contents_.size()) != std::ssize(contents_)) {
      fail("cannot refill a pipe with its {} bytes; check /proc/sys/fs/pipe-max-size", contents_.size());
    }
    return reopening.open_again(both_ends, file_.flags);
  }

 private:
  OpenFile file_;
  long capacity_;
  std::string contents_;
};

int socket_option(int fd, int name) {
  int value = -1;
  socklen_t size = sizeof value;
  arch::syscall(SYS_getsockopt, fd, SOL_SOCKET, name, &value, &size);
  return value;
}

void set_socket_option(int fd, int name, int value) {
  arch::syscall(SYS_setsockopt, fd, SOL_SOCKET, name, &value, sizeof value);
}

// `call` is getsockname or getpeername.
std::string socket_name(long call, int fd) {
  sockaddr_un address{};
  socklen_t size = sizeof address;
  if (arch::syscall(call, fd, &address, &size) < 0) return "";
  return {address.sun_path, std::min<std::size_t>(size, sizeof address) - sizeof address.sun_family};
}

bool is_own_socket(const OpenFile& file) {
  ucred peer{};
  socklen_t size = sizeof peer;
  return S_ISSOCK(file.status.st_mode) && socket_option(file.number, SO_DOMAIN) == AF_UNIX &&
         socket_option(file.number, SO_ACCEPTCONN) == 0 &&
         arch::syscall(SYS_getsockopt, file.number, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
         peer.pid == real_pid();
}

// libc keeps connections to the host's name service and log open, and makes new ones when it finds them closed.
bool leads_to_host_service(const OpenFile& file) {
  static constexpr std::string_view kServices[] = {"/pipes/nss", "/nscd/socket",     "/winbindd/pipe",
                                                   "/dev/log",   "/journal/dev-log", "/journal/socket"};
  if (socket_option(file.number, SO_DOMAIN) != AF_UNIX) return false;
  const std::string peer = socket_name(SYS_getpeername, file.number);
  const std::string_view path = std::string_view(peer).substr(0, peer.find('\0'));
  return std::ranges::any_of(kServices, [&](std::string_view service) { return path.ends_with(service); });
}

// The ends of a pair have no names by which to tell what belongs together, so the kernel is asked to make one up.
std::string give_name(int fd) {
  const sa_family_t family = AF_UNIX;
  arch::syscall(SYS_bind, fd, &family, sizeof family);
  return socket_name(SYS_getsockname, fd);
}

class SocketEnd : public Resource {
 public:
  SocketEnd(const OpenFile& file, std::string peer)
      : path_(file.path),
        peer_(std::move(peer)),
        type_(socket_option(file.number, SO_TYPE)),
        send_buffer_(socket_option(file.number, SO_SNDBUF)),
        at_end_(poll_now(file.number) & POLLRDHUP) {
    const int old_offset = socket_option(file.number, SO_PEEK_OFF);
    set_socket_option(file.number, SO_PEEK_OFF, 0);
    const bool whole = peek_messages(file.number);
    set_socket_option(file.number, SO_PEEK_OFF, old_offset);
    if (!whole) fail("descriptor {} is a socket with descriptors in flight, which cannot be saved", file.number);
  }

  Fd reopen(Reopening& reopening) const override {
    Fd& own = reopening.backing(path_);
    Fd& peer = reopening.backing(peer_);
    if (!own) {
      int ends[2] = {-1, -1};
      system_call(SYS_socketpair, AF_UNIX, type_, 0, ends);
      own = reopening.lift(ends[0], "a socket pair");
      peer = reopening.lift(ends[1], "a socket pair");
    }
    const int peer_buffer = socket_option(peer.get(), SO_SNDBUF);
    if (!messages_.empty()) set_socket_option(peer.get(), SO_SNDBUF, 1 << 30);
    for (const std::string& message : messages_) {
      if (system_call(SYS_sendto, peer.get(), message.data(), message.size(), MSG_DONTWAIT, 0, 0) !=
          std::ssize(message)) {
        fail("cannot refill a socket pair; check /proc/sys/net/core/wmem_max");
      }
    }
    set_socket_option(peer.get(), SO_SNDBUF, peer_buffer / 2);  // the kernel doubles it
    set_socket_option(own.get(), SO_SNDBUF, send_buffer_ / 2);
    if (at_end_) arch::syscall(SYS_shutdown, own.get(), SHUT_RD);
    return reopening.lift(system_call(SYS_dup, own.get()), "a socket pair");
  }

 private:
  bool peek_messages(int fd) {
    char block[16384];
    for (bool continued = false;;) {
      iovec buffer{block, sizeof block};
      msghdr header{.msg_iov = &buffer, .msg_iovlen = 1};
      const long got = arch::syscall(SYS_recvmsg, fd, &header, MSG_PEEK | MSG_DONTWAIT);
      if (got < 0 || (got == 0 && at_end_)) return true;
      if (header.msg_flags & MSG_CTRUNC) return false;
      if (!continued) messages_.emplace_back();
      messages_.back().append(block, got);
      continued = type_ == SOCK_STREAM || (header.msg_flags & MSG_TRUNC);
    }
  }

  std::string path_;
  std::string peer_;
  int type_;
  int send_buffer_;
  bool at_end_;
  std::vector<std::string> messages_;
};

}  // namespace

std::unique_ptr<Resource> save_pipe(const OpenFile& file, std::span<const OpenFile> all) {
  if (!file.path.starts_with("pipe:")) return nullptr;
  const auto first_that_is_not = [&](int access) {
    return std::ranges::find_if(all, [&](const OpenFile& other) {
      return other.status.st_ino == file.status.st_ino && other.path == file.path &&
             (other.flags & O_ACCMODE) != access;
    });
  };
  const auto reader = first_that_is_not(O_WRONLY);
  const bool has_both_ends = reader != all.end() && first_that_is_not(O_RDONLY) != all.end();
  if (!has_both_ends && !(poll_now(file.number) & (POLLHUP | POLLERR))) return nullptr;
  return std::make_unique<PipeEnd>(file, reader != all.end() && reader->number == file.number);
}

std::unique_ptr<Resource> save_socket(const OpenFile& file, std::span<const OpenFile> all) {
  const auto with_closed_peer = [&] { return std::make_unique<SocketEnd>(file, "the closed end of " + file.path); };
  if (leads_to_host_service(file)) return with_closed_peer();
  if (!is_own_socket(file)) return nullptr;
  const std::string name = give_name(file.number);
  for (const OpenFile& other : all) {
    if (!is_own_socket(other) || socket_name(SYS_getpeername, other.number) != name) continue;
    const std::string peer_name = give_name(other.number);
    if (peer_name == socket_name(SYS_getpeername, file.number)) return std::make_unique<SocketEnd>(file, other.path);
  }
  return poll_now(file.number) & POLLHUP ? with_closed_peer() : nullptr;
}

}  // namespace belay::snapshot
