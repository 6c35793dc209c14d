// The life of a job on one tree of daemons, as a state machine with no I/O.
//
//   starting     check the hosts, roll the files back if there is a checkpoint, start the ranks, attach them
//   running      serve one request at a time: a checkpoint, or a change of library
//   finishing    all ranks have left MPI_Finalize
//   recovering   a rank or a host is lost: restore its group, or else kill all ranks and be starting again
//   ending       kill what is left
//
// A failure may come in any phase. It drops whatever the phase was waiting for, so a failure during a recovery simply
// begins the next.
#pragma once

#include <deque>

#include "runtime/protocol/checkpointer.h"
#include "runtime/protocol/errand.h"
#include "runtime/protocol/groups.h"
#include "runtime/protocol/services.h"

namespace belay::runtime {

enum class Phase : std::uint8_t { kStarting, kRunning, kFinishing, kRecovering, kEnding };

// Mostly what `belay status` shows. It outlives a supervisor when the job moves to other hosts.
struct JobState {
  struct Rank {
    int pid = 0;
    int restarts = 0;
    std::string last_recovery;
  };

  Options options;
  std::vector<launch::Host> hosts;
  launch::Placement placement;
  std::vector<int> groups;  // as form_groups() gives them
  Phase phase = Phase::kStarting;
  bool anchored = false;  // there is a checkpoint of the whole job
  std::string library;    // empty for the built-in transport alone
  std::vector<Rank> ranks;
  std::map<int, int> daemon_pids;
  std::map<int, launch::Contact> fences;
  std::vector<int> lost_hosts;
  std::uint32_t epoch = 0;
  int recoveries = 0;
  std::string last_recovery;
  Duration checkpoint_cost{};
};

class Supervisor {
 public:
  using Reply = std::function<void(const std::string& error, CheckpointId checkpoint)>;
  enum class After : std::uint8_t { kGoOn, kStop, kMove };

  struct Origin {
    CheckpointId from = kNoCheckpoint;
    bool only = false;   // no older checkpoint will do in its place
    bool force = false;  // files that cannot be put back stay as they are
  };

  Supervisor(JobState& state, Root& root, Services& services);

  void start(task::Prepare prepare, Origin origin);

  void hear(const News& news);
  void host_lost(int daemon, const std::string& cause);

  // Each reply is called once. A timeout of zero is none.
  void checkpoint(After after, Duration timeout, Reply reply);
  void change_library(std::string mpi, bool shm, Reply reply);

  // Checkpoints and stops, now or so as to be done by `limit`. Where that fails it says so and tries again.
  void preempt(const std::string& why);
  void stop_by(Duration limit);

  // Passes `signal` on to the ranks unless it is 0, gives them a moment, and ends the job.
  void terminate(int signal, int status, const std::string& why);

 private:
  struct Request {
    std::uint64_t number = 0;
    After after = After::kGoOn;
    Ranks ranks;
    bool for_log = false;                                 // senders wait for it
    std::optional<std::pair<std::string, bool>> library;  // for a change of library, not a checkpoint
    Reply reply;
    std::unique_ptr<Deadline> deadline;
  };

  // supervisor.cpp: starting and ending.
  void enter(Phase phase);
  void launch();
  void prepare_ranks(const Sources& sources, const std::function<void(std::uint64_t input_offset)>& start,
                     const Root::Then& refused);
  void start_ranks(const Sources& sources, std::uint64_t input_offset);
  std::string needed_library(const std::string& mpi) const;
  void attach(Ranks replaying, Root::Then then);
  void gather(std::vector<std::string> blobs);
  void on_attached(const Answer& answer);
  void on_joined(const notice::Joined& joined);
  void await_end();
  void run(const Answer& attached);
  void end(Ending ending, const std::string& why, Duration grace = {});
  void kill_and_end();
  void conclude();

  // failures.cpp: what each failure leads to, and taking the whole job back.
  void on_failure(const notice::RankFailed& failure);
  void await_cause(const std::string& symptom);
  void recover(const Ranks& lost, const std::string& why, int status);
  bool may_crash(const std::string& why, int status);
  void recover_job(const std::string& why, int status);
  void pass_over(const std::string& why);
  void clear_ranks(const std::function<void(CheckpointId newest)>& then);
  void restart_from(CheckpointId id);
  void count_recovery(const std::string& why);
  void count_restart(int rank, const std::string& why);

  // local_recovery.cpp
  bool recovers_locally() const;
  void recover_groups(const Ranks& lost, const std::string& why);
  void rescue_events(const Services::Action& then);
  void restore_groups(const Services::Action& then);
  void reattach_groups();
  void fall_back(const std::string& why) { recover_job(why, 1); }
  void on_replay(const notice::Replay& replay);
  void on_pressure(const notice::LogPressure& pressure);

  // requests.cpp: what is asked of a running job.
  void enqueue(Request request, Duration timeout);
  void expire(std::uint64_t number, const std::string& error);
  void serve();
  Checkpointer::Plan plan_for(const Request& request);
  void checkpoint_detached();
  void pause_and_detach(const char* purpose, const Services::Action& then);
  void detach(const Services::Action& then);
  void on_checkpoint(const Checkpointer::Result& result);
  void switch_library();
  void reattach(const std::string& mpi);
  void complete(const std::string& error, CheckpointId id);
  void watch_for_init();
  void plan_checkpoints();
  void try_to_stop(Duration retry);

  JobState& state_;
  Root& root_;
  Services& services_;
  Errand errand_;     // of the phase
  Errand gathering_;  // of the attachment
  Errand always_;
  Checkpointer checkpointer_;
  Deadline deadline_;  // of the phase
  Deadline periodic_;
  Deadline stop_time_;
  Deadline stop_retry_;

  Origin origin_;
  std::map<int, launch::Address> mirrors_;  // where each daemon takes its partner's images
  std::string mpi_;                         // as the hosts have resolved it
  bool crowded_ = false;
  bool ever_started_ = false;
  std::vector<Round> lives_;  // the Start of each rank; 0 once it has been given up
  std::optional<notice::Joined> joined_;
  std::optional<int> never_joined_;
  bool all_finalizing_ = false;
  Ending ending_;

  struct Trouble {
    std::string why;
    int status = 1;
    bool told = true;
  } trouble_;
  int crashes_ = 0;  // since the rank that crashed was last saved
  int crashed_rank_ = 0;
  bool awaiting_cause_ = false;
  bool attached_ = false;  // or attaching; at other times a backend may well fail, as its peers let go of theirs

  Groups groups_;
  std::map<int, Ranks> unrescued_;  // the ranks of lost hosts, whose events are still with those hosts' loggers
  EventLogs rescued_;
  std::string unrepeatable_;  // why, if so
  std::string stalled_;
  int turn_ = 0;          // of the periodic checkpoints
  bool planned_ = false;  // the next of them

  std::deque<Request> requests_;
  std::uint64_t last_request_ = 0;
  bool serving_ = false;  // the first of the requests
  std::optional<Duration> limit_;
  std::string preempted_;  // why, if so
  std::string last_complaint_;
};

}  // namespace belay::runtime
