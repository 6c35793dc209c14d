// This rank's connection to its daemon. Any thread may send; only the agent receives.
#pragma once

#include <mutex>
#include <string>

#include "control/rank_link.h"

namespace belay::rank {

class Daemon {
 public:
  // Throws a Failure if the daemon is not there.
  void connect(const std::string& socket_name);
  // For a restored process, in which the old descriptor is gone.
  void reconnect(const std::string& socket_name);
  bool connected() const { return link_.fd() >= 0; }
  int fd() const { return link_.fd(); }

  // These end the process if the daemon has gone.
  void send(const control::FromRank& message);
  control::ToRank receive(Fd& descriptor);

  // See control::ShareMemory. Throws a Failure.
  Fd share_memory(const std::string& key, std::size_t bytes, int takers) const;

  // The agent holds this while it parks the other threads, so that none is parked in the middle of a message.
  std::mutex& sending() { return sending_; }

 private:
  std::string socket_name_;
  control::RankLink link_;
  std::mutex sending_;
};

// Ends this process at once, running none of the application's code.
[[noreturn]] void die();

}  // namespace belay::rank
