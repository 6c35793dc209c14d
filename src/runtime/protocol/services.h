// What the coordinator's state machines ask of the world around them, besides the tree: time, the store and the user.
// The product and the simulator each implement it. No call calls back before it has returned.
#pragma once

#include <chrono>
#include <functional>
#include <optional>
#include <string>

#include "runtime/protocol/messages.h"

namespace belay::runtime {

using Duration = std::chrono::microseconds;

// A checkpoint whose images are all written.
struct Capture {
  CheckpointId id = kNoCheckpoint;
  Ranks ranks;  // of one recovery group, whose checkpoint lasts only as long as the launcher; empty for all
  std::map<int, std::uint64_t> bytes;  // of each rank
  launch::Together together;
  Duration pause{};
  bool stopping = false;
};

struct Rewound {
  std::string error;
  std::uint64_t input_offset = 0;
};

// How a launch of the job ended.
struct Ending {
  enum class Kind : std::uint8_t {
    kFinished,  // by the program's own will
    kStopped,   // at a checkpoint
    kFailed,    // by a signal, a fault or `belay stop`
    kMoving,    // at a checkpoint, to go on at once on other hosts
    kHostless,  // every daemon is lost
  };
  Kind kind = Kind::kFailed;
  int status = 1;
};

class Services {
 public:
  using Action = std::function<void()>;
  using Done = std::function<void(const std::string& error)>;
  using Alarm = std::uint64_t;

  virtual ~Services() = default;

  // Since the launcher started.
  virtual Duration now() = 0;
  virtual Alarm set_alarm(Duration delay, Action action) = 0;
  // Harmless for one that has rung, and for 0.
  virtual void cancel_alarm(Alarm alarm) = 0;

  virtual void say(const std::string& line) = 0;
  // The JobState has changed.
  virtual void publish() = 0;
  virtual void ended(Ending ending) = 0;

  // Makes room for a new checkpoint. Throws a Failure.
  virtual task::Save begin_checkpoint() = 0;
  // The ranks are quiet: notes how far their output and input have come.
  virtual void mark_streams(const Ranks& ranks, std::uint64_t input_offset) = 0;
  virtual void commit(Capture capture, Done done) = 0;
  // Drops what the last commit has made needless.
  virtual void prune(Action then) = 0;
  virtual void discard(CheckpointId id) = 0;
  // Of the whole job, and not known to be damaged; or kNoCheckpoint.
  virtual CheckpointId newest_checkpoint() = 0;
  virtual void reject(CheckpointId id) = 0;

  // Comes before the hosts look at the job's folder, and returns where that is now. Throws a Failure.
  virtual std::string begin_restore(CheckpointId id) = 0;
  // Takes the ranks' output and input back to where they were.
  virtual Rewound rewind(const Sources& sources) = 0;
  // What a replaying rank prints is shown only when the replay has proved true.
  virtual void hold_output(int rank, bool held) = 0;
  // The ranks have been told to start or to go on after a recovery, so their input may follow.
  virtual void started() = 0;
};

// An alarm that is cancelled when it is set again or destroyed.
class Deadline {
 public:
  explicit Deadline(Services& services) : services_(services) {}
  Deadline(const Deadline&) = delete;
  ~Deadline() { cancel(); }

  void set(Duration delay, Services::Action action) {
    cancel();
    alarm_ = services_.set_alarm(delay, std::move(action));
  }
  void cancel() { services_.cancel_alarm(std::exchange(alarm_, 0)); }

 private:
  Services& services_;
  Services::Alarm alarm_ = 0;
};

}  // namespace belay::runtime
