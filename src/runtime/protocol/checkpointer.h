// One coordinated checkpoint at a time, as a state machine with no I/O.
//
//   idle > quiescing > saving > writing > committing > idle
//
// The ranks pause from the first step until they are all saved, or to the end if the job is to stop. Until the commit
// has begun, an error or the deadline calls the checkpoint off and the job goes on.
#pragma once

#include "runtime/protocol/errand.h"
#include "runtime/protocol/services.h"

namespace belay::runtime {

class Checkpointer {
 public:
  struct Result {
    std::string error;
    CheckpointId id = kNoCheckpoint;
    Duration cost{};  // from start to commit
    bool interrupted = false;
  };
  using Then = std::function<void(const Result&)>;

  Checkpointer(Root& root, Services& services) : root_(root), services_(services), errand_(root), deadline_(services) {}

  bool idle() const { return step_ == Step::kIdle; }

  // If `stopping`, the ranks stay paused after a commit. `then` is called once, and never before this returns.
  void begin(bool stopping, Then then);
  // These two do nothing once the commit has begun. After the second the ranks are not resumed.
  void call_off(const std::string& reason) { give_up(reason, false); }
  void interrupt() { give_up("a failure interrupted it", true); }

 private:
  enum class Step : std::uint8_t { kIdle, kQuiescing, kSaving, kWriting, kCommitting };

  void on_quiet(const Answer& answer);
  void on_saved(Answer answer);
  void on_written(Answer answer);
  void give_up(const std::string& reason, bool interrupted);
  void finish(const std::string& error, bool interrupted);

  Root& root_;
  Services& services_;
  Errand errand_;
  Deadline deadline_;
  Step step_ = Step::kIdle;
  bool paused_ = false;
  bool ranks_lost_ = false;
  task::Save save_;
  Capture capture_;
  Duration began_{};
  Then then_;
};

}  // namespace belay::runtime
