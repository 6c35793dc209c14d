// The ranks of one host, as a state machine with no I/O. It turns the coordinator's orders into messages to ranks,
// and what the ranks say and do into answers and notices.
//
// A rank replies to each request exactly once, so the crew only counts the replies that it is owed. An order that was
// called off thus needs no undoing: a later one is answered when the count is back at zero.
#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>

#include "control/rank_messages.h"
#include "runtime/protocol/messages.h"

namespace belay::runtime {

// What a crew has done for it. A call that fails throws a Failure; none calls back into the crew.
class Hands {
 public:
  virtual ~Hands() = default;

  virtual void answer(Round round, Answer answer) = 0;
  virtual void notify(News news) = 0;

  // Returns the id of the new process. Crew::ended() follows, after all of its output.
  virtual int spawn(int rank, const task::Start& start) = 0;
  virtual void signal(int rank, int number) = 0;
  // Ends the rank's process and all that it started.
  virtual void kill(int rank) = 0;
  virtual void tell(int rank, const control::ToRank& message) = 0;
  virtual void attach(int rank, const task::Attach& attach) = 0;
  // Lets go of what the attached ranks had in common.
  virtual void drop_world() = 0;
  virtual control::Save plan_image(int rank, const task::Save& save, CheckpointId base) = 0;
  // Gives notice of all that the rank has written. Returns how much of the job's input it has read.
  virtual std::uint64_t drain(int rank) = 0;
};

// How a rank's process ended.
struct Death {
  int signal = 0;
  int status = 0;
  std::string complaint;  // why it never came to run, if that is known
  bool damaged = false;   // the complaint is about its image
};

class Crew {
 public:
  Crew(int self, std::string host, Hands& hands) : self_(self), host_(std::move(host)), hands_(hands) {}

  // For the tasks that concern ranks.
  void obey(const Order& order);

  // Whether the rank may say Hello now.
  bool expects(int rank) const;
  void joined(int rank, int pid, const std::string& fingerprint = {});
  void hear(int rank, const control::FromRank& message);
  void ended(int rank, const Death& death);

  // Whether the rank has told us that it is about to exit.
  bool leaving(int rank) const;
  // Whether what it says no longer matters.
  bool killed(int rank) const;

 private:
  enum class Goal : std::uint8_t { kAttached, kQuiet, kSaved, kWritten, kDetached, kFinalizing, kExited, kGone };
  static constexpr std::size_t kReplies = 5;  // the goals that a reply reaches come first

  struct Debt {
    int replies = 0;
    std::string error;  // of the last reply
  };
  struct Member {
    Round life = 0;
    int pid = 0;
    bool alive = true;
    bool joined = false;
    bool finalizing = false;
    bool finalized = false;
    bool failed = false;  // and the coordinator has been told, or has asked for it
    int status = 0;
    std::optional<int> exit_status;      // as it has announced it, since a wrapper may hide it
    std::optional<task::Attach> attach;  // until it joins
    std::array<Debt, kReplies> debts;
    CheckpointId base = kNoCheckpoint;
    std::uint64_t image_bytes = 0;
    std::vector<std::vector<int>> together;

    Debt& debt(Goal goal) { return debts.at(static_cast<std::size_t>(goal)); }
  };
  struct Wait {
    Round round;
    Ranks ranks;
    Goal goal;
  };

  void start(const Order& order, const task::Start& start);
  std::optional<Goal> instruct(const Order& order, int rank, Member& member);
  void request(int rank, Member& member, Goal goal, const control::ToRank& message);
  void attach(int rank, Member& member);
  void save(int rank, Member& member, const task::Save& save);
  void fail_rank(int rank, notice::Fate fate, int status, std::string reason);
  std::string name(int rank) const;

  void settle();
  static bool reached(Member& member, Goal goal);
  std::optional<Answer> result(const Wait& wait);

  int self_;
  std::string host_;
  Hands& hands_;
  std::map<int, Member> members_;
  std::vector<Wait> waits_;
  std::string library_;
  std::optional<std::string> fingerprint_;  // of the last rank to join
  bool told_never_joined_ = false;
};

}  // namespace belay::runtime
