// Takes commands for the coordinator, from its socket and from the job's folder; see control/commands.h.
#pragma once

#include <map>

#include "control/commands.h"
#include "runtime/io/link.h"

namespace belay::runtime {

class Desk {
 public:
  // May be called at any later time while the desk exists.
  using Respond = std::function<void(const control::Reply&)>;
  using Serve = std::function<void(const control::Command&, Respond)>;

  Desk(io::Loop& loop, Serve serve);
  // Connections close only now, which tells a waiting command that the job is gone.
  ~Desk() = default;

  const std::string& socket() const { return doorway_.name(); }
  // Begins to look for requests in the job's folder, wherever that moves.
  void open_mailbox(const std::string& folder);

 private:
  void admit(Fd socket);
  void collect_mail();
  void take(std::string_view bytes, const Respond& respond);

  io::Loop& loop_;
  Serve serve_;
  std::map<std::uint64_t, std::unique_ptr<io::Link>> callers_;
  std::uint64_t last_caller_ = 0;
  io::Doorway doorway_;
  Fd mailbox_;
  io::Timer postman_;
};

}  // namespace belay::runtime
