// One tree of daemons and the supervisor of the job on it. A job that moves to other hosts gets a new session.
#pragma once

#include "runtime/io/children.h"
#include "runtime/launch/starter.h"
#include "runtime/protocol/supervisor.h"

namespace belay::runtime {

class Session {
 public:
  struct Events {
    std::function<void(const News&)> hear;
    io::Action repaired;  // parcels may have been lost
    std::function<bool()> can_take_output;
  };

  // Starts the daemons.
  Session(io::Loop& loop, JobState& state, Services& services, const launch::StartElsewhere& elsewhere, Events events);

  Root& root() { return root_; }
  Supervisor& supervisor() { return supervisor_; }
  const launch::Contact& contact() const { return starter_.contact(); }

  void send_receipts();
  // Before the coordinator stops, and after it has continued.
  void suspend(bool suspended);
  // Runs the loop until the daemons have ended.
  void dismiss();

 private:
  struct Orphan {
    Fd socket;
    int beats = 0;
  };

  launch::Starter::Events starter_events();
  void on_message(int child, Up message);
  void on_child_lost(int child, const std::string& cause);
  void on_expelled(int daemon, const std::string& cause, const std::vector<int>& orphans);
  void adopt_orphans();
  void trip_fences();
  void beat();

  io::Loop& loop_;
  const JobState& state_;
  Events events_;
  launch::Starter starter_;
  io::Children children_;
  Root root_;
  Supervisor supervisor_;
  std::map<int, Orphan> orphans_;  // that have called before their parent was known to be lost
  std::map<int, int> expelled_;    // daemons, and how often their fences are still to be tripped
  io::Timer timer_;
  bool dismissed_ = false;
};

}  // namespace belay::runtime
