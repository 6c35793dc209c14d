// One checkpoint at a time, of the whole job or of one recovery group, as a state machine with no I/O.
//
//   idle > quiescing > saving > writing > [mirroring] > committing > [publishing] > pruning > idle
//
// The ranks pause from the first step until they are all saved, or to the end if the job is to stop. Until the commit
// has begun, an error or a failure calls the checkpoint off and the ranks go on; from then on nothing does. The steps
// in brackets are for images that are written to each host's own disk: a partner host has a copy before the commit, and
// the job's folder has one before any older checkpoint goes.
#pragma once

#include "runtime/protocol/errand.h"
#include "runtime/protocol/services.h"

namespace belay::runtime {

class Checkpointer {
 public:
  struct Plan {
    Ranks ranks;
    bool stopping = false;       // the ranks stay paused after the commit
    bool staged = false;         // on the hosts' own disks
    task::Mirror mirror;         // without partners the images are published before the commit
    bool whole_job = true;       // though `ranks` may list them all, for a checkpoint that is no anchor
    Services::Action committed;  // before any rank hears of it
  };
  struct Result {
    std::string error;
    CheckpointId id = kNoCheckpoint;
    Duration cost{};  // from start to commit
    bool interrupted = false;
  };
  using Then = std::function<void(const Result&)>;

  Checkpointer(Root& root, Services& services) : root_(root), services_(services), errand_(root), deadline_(services) {}

  bool idle() const { return step_ == Step::kIdle; }
  bool uncommitted() const { return !idle() && step_ < Step::kCommitting; }
  // At once if it is idle.
  void when_idle(Services::Action action);

  // `then` is called once, and never before this returns.
  void begin(Plan plan, Then then);
  // These two do nothing once the commit has begun.
  void call_off(const std::string& reason) { give_up(reason, false); }
  void interrupt() { give_up("a failure interrupted it", true); }
  // No daemon is left to answer.
  void lose_hosts();

 private:
  enum class Step : std::uint8_t {
    kIdle,
    kQuiescing,
    kSaving,
    kWriting,
    kMirroring,
    kCommitting,
    kPublishing,
    kPruning
  };

  void advance(Step step, Task task, void (Checkpointer::*next)(const Answer&));
  void on_quiet(const Answer& answer);
  void on_saved(const Answer& answer);
  void on_written(const Answer& answer);
  void commit(const Answer& answer);
  void on_committed(const std::string& error);
  void publish(bool rescue);
  void prune();
  void give_up(const std::string& reason, bool interrupted);
  void fail_with(const std::string& error, bool interrupted);
  void finish();

  Root& root_;
  Services& services_;
  Errand errand_;
  Deadline deadline_;
  Step step_ = Step::kIdle;
  bool paused_ = false;
  bool hostless_ = false;
  Plan plan_;
  task::Save save_;
  Capture capture_;
  Duration began_{};
  Result result_;
  Then then_;
  std::vector<Services::Action> waiting_;
};

}  // namespace belay::runtime
