// The life of a job on one tree of daemons, as a state machine with no I/O.
//
//   starting     check the hosts, rewind to a checkpoint if there is one, start the ranks, attach them
//   running      serve one request at a time: a checkpoint, or a change of library
//   finishing    all ranks have left MPI_Finalize
//   recovering   a rank or a host is lost: kill the rest, choose a checkpoint, and be starting again
//   ending       kill what is left
//
// A failure may come in any phase. It drops whatever the phase was waiting for, so a failure during a recovery simply
// begins the next.
#pragma once

#include <deque>

#include "runtime/protocol/checkpointer.h"
#include "runtime/protocol/errand.h"
#include "runtime/protocol/services.h"

namespace belay::runtime {

enum class Phase : std::uint8_t { kStarting, kRunning, kFinishing, kRecovering, kEnding };

// What `belay status` shows. It outlives a supervisor when the job moves to other hosts.
struct JobState {
  Options options;
  std::vector<launch::Host> hosts;
  launch::Placement placement;
  Phase phase = Phase::kStarting;
  std::string library;  // empty for the built-in transport alone
  std::map<int, int> rank_pids;
  std::map<int, int> daemon_pids;
  std::vector<int> restarts;  // of each rank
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

  Supervisor(JobState& state, Root& root, Services& services);

  // If `only_from`, no older checkpoint will do in place of `from`.
  void start(task::Prepare prepare, CheckpointId from, bool only_from);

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
    std::optional<std::pair<std::string, bool>> library;  // for a change of library, not a checkpoint
    Reply reply;
    std::unique_ptr<Deadline> deadline;
  };

  // supervisor.cpp: starting, failing and ending.
  void launch();
  void on_checked(const Answer& answer);
  void start_ranks(std::uint64_t input_offset);
  void attach(Root::Then then);
  void gather(std::vector<std::string> blobs);
  void on_attached(const Answer& answer);
  void run(const Answer& attached);
  std::string needed_library(const std::string& mpi) const;
  void on_failure(const notice::RankFailed& failure);
  void recover(const std::string& why, int status, bool crash);
  void restart_from(CheckpointId id);
  void pass_over(const std::string& why);
  void enter(Phase phase);
  void end(Ending ending, const std::string& why, Duration grace = {});
  void kill_and_end();
  void conclude();

  // requests.cpp: what is asked of a running job.
  void enqueue(Request request, Duration timeout);
  void expire(std::uint64_t number, const std::string& error);
  void serve();
  void on_checkpoint(const Checkpointer::Result& result);
  void switch_library();
  void reattach(const std::string& mpi);
  void complete(const std::string& error, CheckpointId id);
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

  CheckpointId from_ = kNoCheckpoint;
  bool only_from_ = false;
  std::string mpi_;  // as the hosts have resolved it
  bool crowded_ = false;
  Round life_ = 0;
  bool joined_ = false;
  std::optional<int> never_joined_;
  bool all_finalizing_ = false;
  Ending ending_;

  struct Trouble {
    std::string why;
    int status = 1;
    bool told = true;
  } trouble_;
  int crashes_ = 0;  // since the last checkpoint
  bool backend_lost_ = false;

  std::deque<Request> requests_;
  std::uint64_t last_request_ = 0;
  bool serving_ = false;  // the first of the requests
  std::optional<Duration> limit_;
  std::string preempted_;  // why, if so
  std::string last_complaint_;
};

}  // namespace belay::runtime
