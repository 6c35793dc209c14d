// The launcher of a job. It joins the supervisor, which decides, to the things that outlast a tree of daemons: the
// job's folder, the standard streams, signals and commands.
#pragma once

#include <list>

#include "runtime/coordinator/archive.h"
#include "runtime/coordinator/console.h"
#include "runtime/coordinator/debugging.h"
#include "runtime/coordinator/desk.h"
#include "runtime/coordinator/input.h"
#include "runtime/coordinator/output.h"
#include "runtime/coordinator/session.h"
#include "runtime/run.h"
#include "store/status.h"

namespace belay::runtime {

// A job that is ready to start or restart.
struct Assignment {
  Job job;
  Site site;  // with its hosts and placement
  Holdings holdings;
  bool named_folder = false;
  Supervisor::Origin origin;
  bool resumed = false;
  std::vector<int> groups;
  std::uint32_t epoch = 0;
  std::vector<std::pair<std::string, std::string>> moved;
};

store::CommandLines command_lines(const Job& job);

// The sets of ranks that must share a host when they are restored.
launch::Together sharing_hosts(const store::Manifest& manifest);

class Coordinator : public Services {
 public:
  Coordinator(io::Loop& loop, Assignment assignment);

  // Returns the command's exit status.
  int run();

  Duration now() override;
  Alarm set_alarm(Duration delay, Action action) override;
  void cancel_alarm(Alarm alarm) override { alarms_.erase(alarm); }
  void say(const std::string& line) override;
  void publish() override;
  void ended(Ending ending) override;
  task::Save begin_checkpoint() override;
  void mark_streams(const Ranks& ranks, std::uint64_t input_offset) override;
  void commit(Capture capture, Done done) override;
  void prune(Action then) override;
  void discard(CheckpointId id) override;
  CheckpointId newest_checkpoint() override { return archive_.newest(); }
  void reject(CheckpointId id) override { archive_.reject(id); }
  std::string begin_restore(CheckpointId id) override;
  Rewound rewind(const Sources& sources) override;
  void hold_output(int rank, bool held) override { output_.hold(rank, held); }
  void started() override;

 private:
  struct Layout {
    Options options;
    std::vector<launch::Host> hosts;
    launch::Placement placement;
  };
  // `belay migrate` to other hosts.
  struct Move {
    Layout to;
    std::optional<Layout> from;  // once the job has left it
    Desk::Respond respond;
    std::string error;
  };

  // coordinator.cpp: the sessions, and the end.
  Ending run_session();
  bool prepare_next_session(const Ending& ending);
  void adopt(Layout layout);
  void hear(const News& news);
  void on_lost_output(int error);
  // Returns a failure in place of a good end if some output is lost.
  Ending finish_output(const Ending& ending);
  void conclude(const Ending& ending);

  // signals.cpp
  void watch_signals();
  void watch_time();
  void on_terminate(int signal);
  void suspend();
  static void ignore_preemption();

  // status.cpp
  store::Status status() const;
  void write_status(Durable durable);

  // commands.cpp
  void serve(const control::Command& command, const Desk::Respond& respond);
  void migrate(const control::command::Migrate& migrate, const Desk::Respond& respond);
  control::Reply strike(const control::command::Strike& strike);

  // checkpoints.cpp: the services of the store.
  void open_folder();
  void prepare_files();
  void retain_input();
  void continue_streams(CheckpointId id);
  void print_unprinted(CheckpointId id);
  void show_progress(std::string activity);

  io::Loop& loop_;
  std::chrono::steady_clock::time_point began_ = std::chrono::steady_clock::now();
  Assignment assignment_;
  JobState state_;
  Desk desk_;  // before the archive, so that commands which wait for the end find the folder free
  Console console_;
  OutputMerger output_;
  InputFeed input_;
  Archive archive_;
  Debugging debugging_;
  std::map<Alarm, io::Timer> alarms_;
  Alarm last_alarm_ = 0;
  std::list<io::SignalWatch> signals_;
  io::Timer prompts_;
  io::Timer progress_;
  io::Timer time_limit_;
  io::Timer status_retry_;
  std::optional<Duration> stop_by_;
  std::string folder_mark_;
  store::Manifest draft_;
  Console::Position draft_position_ = 0;  // of the output when the draft was begun
  std::optional<Move> move_;
  std::vector<Desk::Respond> waiting_for_end_;
  std::optional<Ending> ending_;
  std::optional<store::State> final_state_;
  bool interrupted_ = false;      // the user wants the job to end, so no other session follows
  std::optional<int> struck_at_;  // the count of recoveries at the last strike
  std::string last_said_;
  std::unique_ptr<Session> session_;
};

}  // namespace belay::runtime
