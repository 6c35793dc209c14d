#include "runtime/pmi/gate/gate.h"

#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>

#include "base/fd.h"

namespace belay::runtime::pmi {
namespace {

std::atomic<bool> someone_passed = false;

// See sock_diag(7).
bool peer_is_this_user(int connection) {
  sockaddr_in ours{};
  sockaddr_in theirs{};
  socklen_t size = sizeof ours;
  if (getsockname(connection, reinterpret_cast<sockaddr*>(&ours), &size) != 0 || ours.sin_family != AF_INET)
    return false;
  if (getpeername(connection, reinterpret_cast<sockaddr*>(&theirs), &size) != 0) return false;

  struct {
    nlmsghdr header;
    inet_diag_req_v2 body;
  } question{};
  question.header.nlmsg_len = sizeof question;
  question.header.nlmsg_type = SOCK_DIAG_BY_FAMILY;
  question.header.nlmsg_flags = NLM_F_REQUEST;
  question.body.sdiag_family = AF_INET;
  question.body.sdiag_protocol = IPPROTO_TCP;
  question.body.id = {.idiag_sport = theirs.sin_port,
                      .idiag_dport = ours.sin_port,
                      .idiag_src = {theirs.sin_addr.s_addr},
                      .idiag_dst = {ours.sin_addr.s_addr},
                      .idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}};
  struct {
    nlmsghdr header;
    inet_diag_msg body;
  } answer{};
  const Fd kernel(socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG));
  if (send(kernel.get(), &question, sizeof question, 0) < 0) return false;
  if (recv(kernel.get(), &answer, sizeof answer, 0) != static_cast<ssize_t>(sizeof answer)) return false;
  // In any other state the answer may be about a listener, or about a closed socket, which reads as root's.
  return answer.header.nlmsg_type == SOCK_DIAG_BY_FAMILY && answer.body.idiag_state == TCP_ESTABLISHED &&
         answer.body.idiag_uid == geteuid();
}

}  // namespace

bool gate_can_open() {
  const Fd listener(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const Fd caller(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  sockaddr_in place{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  auto* address = reinterpret_cast<sockaddr*>(&place);
  socklen_t size = sizeof place;
  return bind(listener.get(), address, size) == 0 && listen(listener.get(), 1) == 0 &&
         getsockname(listener.get(), address, &size) == 0 && connect(caller.get(), address, size) == 0 &&
         peer_is_this_user(Fd(accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC)).get());
}

bool gate_is_in_use() { return someone_passed; }

}  // namespace belay::runtime::pmi

extern "C" [[gnu::visibility("default")]] int accept(int listener, sockaddr* address, socklen_t* size) {
  const int connection = accept4(listener, address, size, 0);
  if (connection < 0) return connection;
  if (belay::runtime::pmi::peer_is_this_user(connection)) {
    belay::runtime::pmi::someone_passed = true;
    return connection;
  }
  close(connection);
  errno = ECONNABORTED;
  return -1;
}
