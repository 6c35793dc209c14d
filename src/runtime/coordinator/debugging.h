// What the launcher does for whoever debugs the job: it holds and releases ranks, tells the user when one wants a
// debugger, keeps the process table for MPIR and PMIx tools, and notices a deadlock.
//
// A held rank is simply stopped, and SIGCONT releases it. Nothing takes that for a failure, since only a rank's end is
// one.
#pragma once

#include <list>

#include "control/commands.h"
#include "debug/analysis.h"
#include "debug/mpir.h"
#include "runtime/coordinator/foreground.h"
#include "runtime/coordinator/pmix_tools.h"
#include "runtime/coordinator/session.h"
#include "runtime/launch/system/process.h"

namespace belay::runtime {

class Debugging {
 public:
  struct Ports {
    std::function<Session&()> session;
    std::function<void(const std::string&)> say;
    std::function<std::string()> folder;
  };

  // Adds a hold to the job's options if an MPIR tool has started this process.
  Debugging(io::Loop& loop, Job& job, const JobState& state, bool restarting, Ports ports);
  Debugging(const Debugging&) = delete;
  ~Debugging();

  // After every change of the state, and before the ranks are told to go on.
  void review();
  void on_held(const notice::Held& held);
  // A query that the launcher answers itself; nothing for any other.
  std::optional<control::Reply> serve(const control::command::Query& query);

 private:
  Root& root() const { return ports_.session().root(); }
  std::string command(const char* verb) const;
  void hold_at_start();
  void release(const Ranks& ranks);
  void summon(const char* event, int rank, const std::string& reason);

  bool fill_table();
  void tell_tool();
  void on_attach_request();

  void watch_for_deadlock();
  void look(const std::function<void(debug::Look)>& then);
  void judge(const debug::Analysis& analysis);

  const Job& job_;
  const JobState& state_;
  Ports ports_;
  Hold first_hold_;  // until it has happened
  bool launched_by_tool_ = debug::mpir::being_debugged();
  bool tool_daemons_started_ = false;
  std::vector<debug::mpir::Process> table_;
  launch::Pipe attach_requests_;
  io::Watch attach_watch_;
  io::Timer hold_limit_;
  int summonses_ = 0;  // since the last release
  std::list<launch::Process> notifiers_;
  Foreground debugger_;
  std::optional<PmixTools> pmix_tools_;
  io::Timer watch_;
  std::chrono::milliseconds watch_period_{};
  bool deadlock_told_ = false;
};

}  // namespace belay::runtime
