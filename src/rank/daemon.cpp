#include "rank/daemon.h"

#include <sys/prctl.h>
#include <sys/socket.h>

#include <csignal>

#include "base/error.h"
#include "snapshot/identity.h"
#include "snapshot/snapshot.h"

namespace belay::rank {

void die() {
  for (;;) arch::syscall(SYS_kill, snapshot::real_pid(), SIGKILL);
}

void Daemon::connect(const std::string& socket_name) {
  socket_name_ = socket_name;
  link_ = control::RankLink::connect(socket_name);
  link_.socket() = snapshot::set_aside(std::move(link_.socket()));

  // Where Yama guards ptrace, this lets the daemon's other ranks copy messages straight from this one.
  ucred daemon{};
  socklen_t length = sizeof daemon;
  if (getsockopt(fd(), SOL_SOCKET, SO_PEERCRED, &daemon, &length) == 0)
    arch::syscall(SYS_prctl, PR_SET_PTRACER, daemon.pid);
}

void Daemon::reconnect(const std::string& socket_name) {
  link_.socket().release();
  connect(socket_name);
}

void Daemon::send(const control::FromRank& message) {
  const std::lock_guard lock(sending_);
  if (!link_.send(message)) die();
}

control::ToRank Daemon::receive(Fd& descriptor) {
  std::optional<control::ToRank> message = link_.receive(&descriptor);
  if (!message) die();
  return std::move(*message);
}

Fd Daemon::share_memory(const std::string& key, std::size_t bytes, int takers) const {
  const control::RankLink link = control::RankLink::connect(socket_name_);
  Fd memory;
  link.send(control::ShareMemory{key, bytes, takers});
  const std::optional<control::ToRank> answer = link.receive(&memory);
  if (!answer) die();
  if (!memory) fail("cannot get {} bytes of shared memory: {}", bytes, std::get<control::SharedMemory>(*answer).error);
  return memory;
}

}  // namespace belay::rank
