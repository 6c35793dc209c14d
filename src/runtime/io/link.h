// Frames over a stream socket, without blocking. An empty frame is a heartbeat, and is not delivered.
#pragma once

#include <deque>
#include <string>
#include <string_view>

#include "base/fd.h"
#include "runtime/io/loop.h"

namespace belay::runtime::io {

class Link {
 public:
  // Both are called from the loop only, and may destroy the link.
  struct Events {
    std::function<void(std::string_view payload)> frame;
    Action closed;
  };

  Link(Loop& loop, Fd socket, Events events);
  Link(const Link&) = delete;

  // What cannot go at once is queued. To a peer that has gone it does nothing.
  void send(std::string_view payload, Fd descriptor = {});
  // Delivers, now, all that has arrived.
  void receive();
  // Waits a moment for the queue to empty.
  void flush();

  void beat();
  // How many heartbeats have been sent since anything arrived. Counting beats and not seconds keeps a job alive that
  // was suspended as a whole.
  int silent_beats() const { return silent_beats_; }

  int fd() const { return socket_.get(); }

 private:
  struct Outgoing {
    std::string bytes;
    Fd descriptor;
  };

  void transmit();

  Fd socket_;
  std::shared_ptr<Events> events_;
  Watch watch_;
  std::string incoming_;
  std::deque<Outgoing> outgoing_;
  std::size_t sent_ = 0;  // of the first
  int silent_beats_ = 0;
  bool closed_ = false;
};

// Accepts this user's connections to an abstract socket.
class Doorway {
 public:
  using Visit = std::function<void(Fd socket, int pid)>;
  // The name is `prefix` and a random suffix.
  Doorway(Loop& loop, const std::string& prefix, Visit visit);

  const std::string& name() const { return name_; }

 private:
  void admit();

  std::string name_;
  Fd listener_;
  Visit visit_;
  Watch watch_;
};

// Twice as many hexadecimal digits.
std::string random_name(std::size_t bytes);

}  // namespace belay::runtime::io
