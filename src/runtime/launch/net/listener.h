// The listening end of authenticated connections. A caller that has not proved the secret costs one descriptor and 64
// bytes, for a few seconds, and is the first to go when there are too many; so strangers cannot disturb the job.
#pragma once

#include <functional>
#include <list>
#include <string>

#include "base/fd.h"
#include "runtime/io/loop.h"

namespace belay::launch {

class Listener {
 public:
  // Gets each caller that passed the handshake, with its first note. It must not destroy the Listener.
  using Admit = std::function<void(const std::string& note, Fd link)>;

  Listener(runtime::io::Loop& loop, Fd socket, std::string secret, Admit admit);
  Listener(const Listener&) = delete;
  ~Listener();

 private:
  struct Caller;
  using Callers = std::list<Caller>;

  void accept_callers();
  void make_room();
  void hear(Callers::iterator caller);

  runtime::io::Loop& loop_;
  Fd socket_;
  std::string secret_;
  Admit admit_;
  Callers callers_;  // the oldest first
  runtime::io::Watch ready_;
  runtime::io::Timer pause_;
};

}  // namespace belay::launch
