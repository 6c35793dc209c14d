// Routing along the tree, and its repair, with no I/O: Root in the coordinator, and a Branch in each daemon.
//
// Whatever daemons die, those that remain obey every order once and in order, the coordinator hears each of their
// notices once and in order, and an answer never overtakes a notice that its daemon gave earlier.
//
// A death loses what was passing through the dead daemon, so each end keeps what it sent: the coordinator its orders
// until a later round has been answered by all, a daemon its notices until their receipt, and its own answers while
// their rounds are open. The coordinator adopts the orphans, repeats its orders to them, and orders Expel. On that
// every daemon sends its notices again and starts the open rounds afresh, and reports from before it are ignored.
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <set>

#include "runtime/launch/hosts/tree.h"
#include "runtime/protocol/messages.h"

namespace belay::runtime {

// The links to a process's children. What is sent to a child that has not connected yet waits for it.
class Downlinks {
 public:
  virtual ~Downlinks() = default;
  virtual void send(const std::vector<int>& children, const Down& message) = 0;
  virtual void cut(int child) = 0;
};

// One round's answers, as they come in.
class Reduction {
 public:
  explicit Reduction(const std::vector<int>& sources) : missing_(sources.begin(), sources.end()) {}
  // The merged answer, once it is whole or urgent.
  std::optional<Answer> add(int source, Answer answer);

 private:
  std::set<int> missing_;
  Answer merged_;
};

class Branch {
 public:
  struct Ports {
    std::function<void(const Up&)> up;
    std::function<void(const Order&)> obey;  // each order is owed one call of answer()
    std::function<void(const Input&)> input;
    std::function<void(const Stable&)> stable;
  };

  Branch(int self, launch::Tree subtree, Downlinks& links, Ports ports);

  void from_parent(const Down& message);
  void from_child(int child, Up message);
  void child_lost(int child, const std::string& cause);

  void answer(Round round, Answer answer);
  void notify(News news);
  void upload(EventBatch batch) const { ports_.up(std::move(batch)); }

  // Whether so much output awaits its receipt that no more should be read.
  bool congested() const;

 private:
  void take(const Order& order);
  void take(const Parcel& parcel);
  void repair(Round round);
  void drop(int child);
  void open(Round round);
  void add(Round round, int source, Answer answer);

  int self_;
  launch::Tree tree_;
  std::vector<int> children_;
  Downlinks& links_;
  Ports ports_;
  Round last_order_ = 0;
  Round repair_ = 0;
  std::map<Round, std::optional<Answer>> own_answers_;  // of the open rounds
  std::map<Round, Reduction> reductions_;
  std::deque<Notice> unreceipted_;
  std::size_t unreceipted_bytes_ = 0;
  std::uint64_t notices_ = 0;
  Ledger ledger_;
};

class Root {
 public:
  struct Ports {
    std::function<void(const News&)> hear;
    // Comes before any answer that lacks the daemon. `orphans` are now children of the coordinator.
    std::function<void(int daemon, const std::string& cause, const std::vector<int>& orphans)> lost;
  };
  using Then = std::function<void(Answer)>;

  Root(launch::Tree tree, Downlinks& links, Ports ports);

  Round ask(Task task, Ranks ranks, Then then);
  // As ask(), for a task whose answer is of no interest.
  void tell(Task task, Ranks ranks = {});
  // Its `then` will not be called.
  void abandon(Round round) { open_.erase(round); }
  void send(int daemon, Input input);

  void from_child(int child, Up message);
  // Does nothing for a daemon that is out of the tree already.
  void expel(int daemon, const std::string& cause);

  // Lets the daemons forget the notices that have been heard, and so read more output.
  void send_receipts();
  // Whether some daemon will soon wait for that.
  bool receipts_due() const { return receipts_due_; }

  const launch::Tree& tree() const { return tree_; }
  const Ledger& ledger() const { return ledger_; }

 private:
  struct OpenRound {
    Reduction reduction;
    Then then;
  };
  struct Heard {
    std::uint64_t notices = 0;
    std::size_t unreceipted_bytes = 0;
  };

  void take(int child, Report report);
  void take(const Notice& notice);
  void post(Parcel parcel);

  launch::Tree tree_;
  std::vector<int> children_;
  Downlinks& links_;
  Ports ports_;
  Round last_order_ = 0;
  Round repair_ = 0;
  std::deque<Order> unconfirmed_;
  std::map<Round, OpenRound> open_;
  std::map<int, Heard> heard_;
  std::set<int> owed_receipts_;
  bool receipts_due_ = false;
  Ledger ledger_;
};

}  // namespace belay::runtime
