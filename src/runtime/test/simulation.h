// A whole job in one thread and in simulated time. The supervisor, the relays, the crews and the event keepers are the
// product's; the network, the store and the ranks are models, whose delays and failures a seed decides.
//
// A model rank takes a number of steps. At each it makes a random choice, which is an event, and prints it. The models
// check every rule that they can see, and note each breach in `violations`.
#pragma once

#include <deque>
#include <memory>
#include <queue>
#include <random>

#include "runtime/daemon/event_keeper.h"
#include "runtime/protocol/crew.h"
#include "runtime/protocol/supervisor.h"

namespace belay::runtime::simulation {

struct Scenario {
  std::uint64_t seed = 0;
  int hosts = 1;
  int ranks = 1;
  int fanout = 2;
  int steps = 20;
  Recovery recovery = Recovery::kJob;
  std::int64_t every_ms = 0;
  bool staged = false;
  bool steady = false;       // every hop takes kHop, and all else no time
  double refusals = 0;       // the chance that a rank refuses a step of a checkpoint
  bool logger_late = false;  // a fault put in on purpose: output goes up ahead of its events
};

inline constexpr Duration kHop{100};

class World;

struct ModelRank {
  enum class State : std::uint8_t { kDetached, kAttached, kRunning, kQuiet, kSaved, kDead };
  State state = State::kDetached;
  int step = 0;
  bool restored = false;
  bool finalizing = false;
  bool replaying = false;
  bool stepping = false;
  std::uint64_t writing = 0;  // the checkpoint whose Written it owes
  std::deque<std::uint64_t> replay;
  std::shared_ptr<control::EventBoard> board;
  int slot = 0;
  Duration to_rank{}, to_daemon{};  // when the last message each way arrives
};

// The links of the coordinator or of one daemon to its children.
class ModelLinks : public Downlinks {
 public:
  ModelLinks(World& world, int owner) : world_(world), owner_(owner) {}
  void send(const std::vector<int>& children, const Down& message) override;
  void cut(int child) override { backlog_.erase(child); }
  void connect(int child);

 private:
  void deliver(int child, const std::shared_ptr<const Down>& message);

  World& world_;
  int owner_;
  std::map<int, std::vector<std::shared_ptr<const Down>>> backlog_;
};

class ModelHost : public Hands {
 public:
  ModelHost(World& world, int self, const launch::Tree& subtree, int parent);

  void answer(Round round, Answer answer) override;
  void notify(News news) override;
  int spawn(int rank, const task::Start& start) override;
  void signal(int /*rank*/, int /*number*/) override {}
  void kill(int rank) override;
  void tell(int rank, const control::ToRank& message) override;
  void attach(int rank, const task::Attach& attach) override;
  void drop_world() override {}
  control::Save plan_image(int rank, const task::Save& save, CheckpointId base) override;
  std::uint64_t drain(int /*rank*/) override { return 0; }

  bool alive = true;
  int parent;             // to which it is linked, or kUnlinked
  int link = 0;           // counts its links, so that what was on its way over an old one is lost
  Duration down{}, up{};  // when the last message each way arrives
  ModelLinks links;
  Branch branch;
  EventKeeper events;
  std::map<int, std::shared_ptr<ModelRank>> ranks;

 private:
  using Rank = std::shared_ptr<ModelRank>;
  void obey(const Order& order);
  void send_up(const Up& message);
  void from_rank(const Rank& model, std::function<void()> arrival);
  void say(int rank, const Rank& model, control::FromRank message);
  void receive(int rank, const Rank& model, const control::ToRank& message);
  void on_attach(int rank, const Rank& model, const control::Attach& attach);
  void on_save(int rank, const Rank& model, const control::Save& save);
  void go_on(int rank, const Rank& model);
  void take_step(int rank, const Rank& model);
  void end(int rank, const Rank& model, Death death);

  World& world_;
  int self_;
  Crew crew_;
  Ranks own_;
  Round last_order_ = 0;
};

class World : public Services {
 public:
  static constexpr int kUnlinked = -2;

  explicit World(const Scenario& scenario);
  ~World() override { supervisor.reset(); }

  void at(Duration time, Action action);
  // Until `done`, the end of the job, or an hour.
  void run(const std::function<bool()>& done = [] { return false; });
  Duration delay(int most_microseconds);
  // Keeps the messages of one link in order.
  void transmit(Duration& last, Action arrival);
  bool chance(double probability) { return std::bernoulli_distribution(probability)(random); }
  void check(bool rule, const char* breach);

  void kill_rank(int rank);
  void kill_host(int daemon);

  Duration now() override { return now_; }
  Alarm set_alarm(Duration delay, Action action) override;
  void cancel_alarm(Alarm alarm) override { alarms_.erase(alarm); }
  void say(const std::string& line) override { said += line + "\n"; }
  void publish() override {}
  void ended(Ending how) override { ending = how; }
  task::Save begin_checkpoint() override { return {.checkpoint = ++last_checkpoint_}; }
  void mark_streams(const Ranks& ranks, std::uint64_t input_offset) override;
  void commit(Capture capture, Done done) override;
  void prune(Action then) override;
  void discard(CheckpointId id) override { images.erase(id); }
  CheckpointId newest_checkpoint() override { return anchor_; }
  void reject(CheckpointId /*id*/) override { check(false, "a whole checkpoint was rejected"); }
  std::string begin_restore(CheckpointId /*id*/) override { return ""; }
  Rewound rewind(const Sources& sources) override;
  void hold_output(int /*rank*/, bool /*held*/) override {}
  void started() override {}

  const Scenario scenario;
  std::mt19937_64 random;
  JobState state;
  ModelLinks links;
  std::vector<std::unique_ptr<ModelHost>> hosts;
  std::unique_ptr<Root> root;
  std::unique_ptr<Supervisor> supervisor;

  std::map<CheckpointId, std::map<int, int>> images;  // each rank's step
  std::set<CheckpointId> committed;
  std::vector<std::weak_ptr<ModelRank>> processes;
  std::vector<int> lines;                         // that each rank has written in its present course
  std::vector<std::vector<std::uint64_t>> shown;  // the choices that it has printed
  std::size_t messages_to_root = 0;
  std::optional<Ending> ending;
  std::string said;
  std::string violations;

 private:
  struct Happening {
    Duration time;
    std::uint64_t order;
    Action action;
    bool operator<(const Happening& other) const { return std::tie(time, order) > std::tie(other.time, other.order); }
  };

  void start_children(const launch::Tree& tree, int parent, Duration time);
  void hear(const News& news);
  void rejoin(int daemon, int attempts);

  Duration now_{};
  std::uint64_t happenings_ = 0;
  std::priority_queue<Happening> future_;
  std::set<Alarm> alarms_;
  CheckpointId last_checkpoint_ = 0;
  CheckpointId anchor_ = kNoCheckpoint;
  std::map<int, int> marks_;
  std::map<int, CheckpointId> newest_image_;
};

}  // namespace belay::runtime::simulation
