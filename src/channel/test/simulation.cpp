#include "channel/test/simulation.h"

#include <algorithm>
#include <deque>
#include <optional>

#include "base/error.h"
#include "channel/test/network.h"
#include "channel/test/program.h"

namespace belay::channel::sim {
namespace {

constexpr int kMostSteps = 60'000;
constexpr int kMostFailures = 3;
constexpr int kWholeJob = -1;  // in place of a group

struct EventLog {
  std::vector<Event> events;
  std::uint64_t misses = 0;
};

class Job {
 public:
  explicit Job(const Scenario& scenario);
  Verdict run();

 private:
  struct Rank;
  enum class Phase { running, draining_group, recovering };

  template <class Action>
  auto in(int rank, Action&& action);
  template <class Action>
  void for_group(int group, Action&& action);
  bool chance(unsigned one_in) { return random_() % one_in == 0; }
  int any_rank() { return static_cast<int>(random_() % size_); }
  void step();
  void step_runtime();
  void attach_all();
  void log_events(int host);
  void save_group();
  void commit_group();
  void fail();
  void restore(Rank& rank);
  bool finished();
  void check_messages();

  Scenario scenario_;
  std::minstd_rand random_;
  int size_;
  Plan plan_;
  std::vector<int> hosts_;
  std::vector<int> groups_;
  std::deque<Rank> ranks_;
  std::optional<Network> near_;
  std::optional<Network> far_;
  unsigned logger_slowness_ = chance(4) ? 60 : 4;
  std::size_t log_limit_ = chance(2) ? 10'000 : 1 << 20;
  std::uint32_t epoch_ = 0;
  std::uint64_t clock_ = 1;  // ticks with each event
  Phase phase_ = Phase::running;
  std::optional<int> saving_group_;  // from its quiesce to its commit
  Verdict verdict_;
};

// What is kept of a rank outside its memory.
struct Job::Rank final : EventStore, Supervisor {
  Rank(Job& job, int number) : job(job), number(number), arena(number) {}

  void append(const Event& event) override {
    const Arena::Scope outside(nullptr);
    on_host.events.push_back(event);
    unlogged_since = unlogged_since.value_or(++job.clock_);
  }
  void count_misses(std::uint64_t total) override {
    on_host.misses = total;
    unlogged_since = unlogged_since.value_or(++job.clock_);
  }
  std::uint64_t stamp() override { return job.clock_; }
  bool stable(std::uint64_t stamp) override {
    if (job.scenario_.sabotage == Sabotage::no_wait_for_logger) return true;
    waits_for_logger = std::ranges::any_of(job.ranks_, [&](const Rank& other) {
      const bool counts = job.scenario_.sabotage == Sabotage::only_own_events
                              ? &other == this
                              : job.hosts_[other.number] == job.hosts_[number];
      return counts && other.unlogged_since && *other.unlogged_since <= stamp;
    });
    return !waits_for_logger;
  }
  std::size_t log_limit(std::size_t /*held*/) override { return job.log_limit_; }
  void on_log_pressure(int receiver, bool /*mutual*/) override { job.ranks_[receiver].checkpoint_wanted = true; }
  void on_diverged(const std::string& reason) override {
    const Arena::Scope outside(nullptr);
    job.verdict_.fell_back = true;
    if (job.scenario_.repeatable) job.verdict_.violation = fmt::format("rank {} diverged: {}", number, reason);
    for (const Rank& other : job.ranks_) {
      const bool misled =
          job.near_->carried_message(number, other.number) || job.far_->carried_message(number, other.number);
      if (reason.starts_with("its messages") && other.restores == 0 && misled)
        job.verdict_.violation = "a survivor was sent a diverged message";
    }
  }

  bool replaying() const { return !dead && program->endpoint.replaying(); }

  Job& job;
  int number;
  Arena arena;
  Program* program = nullptr;
  bool dead = false;
  bool quiesced = false;
  bool checkpoint_wanted = false;
  bool waits_for_logger = false;
  std::uint64_t restores = 0;
  std::string image;
  std::string uncommitted_image;
  EventLog on_host;
  EventLog with_logger;
  std::optional<std::uint64_t> unlogged_since;
};

template <class Action>
auto Job::in(int rank, Action&& action) {
  const Arena::Scope scope(&ranks_[rank].arena);
  return action(ranks_[rank].program->endpoint);
}

template <class Action>
void Job::for_group(int group, Action&& action) {
  for (Rank& rank : ranks_) {
    if (group == kWholeJob || groups_[rank.number] == group) action(rank);
  }
}

Job::Job(const Scenario& scenario)
    : scenario_(scenario),
      random_(scenario.seed * 7919 + 1),
      size_(2 + static_cast<int>(scenario.seed % 4)),
      plan_(scenario.seed, size_) {
  const int per_host = 1 + static_cast<int>(random_() % 3);
  for (int rank = 0; rank < size_; ++rank) {
    hosts_.push_back(rank / per_host);
    groups_.push_back(scenario.grouping == Grouping::rank   ? rank
                      : scenario.grouping == Grouping::node ? hosts_[rank]
                                                            : 0);
  }
  for (int number = 0; number < size_; ++number) {
    Rank& rank = ranks_.emplace_back(*this, number);
    const Arena::Scope scope(&rank.arena);
    rank.program = new Program(plan_, number, size_);
    if (scenario.grouping == Grouping::job) continue;
    rank.program->endpoint.set_logging({groups_, &rank});
    rank.program->endpoint.events()->attach(rank, {}, 0);
  }
  attach_all();
  for (Rank& rank : ranks_) {  // the anchor: nothing is in flight yet
    in(rank.number, [](Endpoint& endpoint) { endpoint.quiesce(Drain::group); });
    rank.image = rank.arena.save();
    in(rank.number, [](Endpoint& endpoint) { endpoint.resume(); });
  }
}

void Job::attach_all() {
  near_.emplace(size_, random_);
  far_.emplace(size_, random_);
  ++epoch_;
  const bool built_in = scenario_.grouping == Grouping::node || chance(2);
  for (Rank& rank : ranks_) {
    in(rank.number, [&](Endpoint& endpoint) {
      endpoint.attach({epoch_, hosts_, built_in ? near_->port(rank.number) : nullptr, far_->port(rank.number)});
      endpoint.resume();
    });
    rank.quiesced = false;
  }
  phase_ = Phase::running;
}

void Job::log_events(int host) {
  for (Rank& rank : ranks_) {
    if (hosts_[rank.number] != host || !rank.unlogged_since) continue;
    rank.with_logger = rank.on_host;
    rank.unlogged_since.reset();
  }
}

void Job::save_group() {
  for_group(*saving_group_, [&](Rank& rank) {
    const std::vector<Extent> blank = in(rank.number, [](Endpoint& endpoint) { return endpoint.note_saving(); });
    rank.uncommitted_image = rank.arena.save(blank);
  });
  for_group(*saving_group_, [&](Rank& rank) {
    rank.quiesced = false;
    in(rank.number, [&](Endpoint& endpoint) {
      endpoint.resume();
      if (scenario_.sabotage == Sabotage::trim_before_commit) endpoint.note_committed();
    });
  });
  phase_ = Phase::running;
}

void Job::commit_group() {
  for_group(*saving_group_, [&](Rank& rank) {
    log_events(hosts_[rank.number]);
    rank.image = std::move(rank.uncommitted_image);
    in(rank.number, [](Endpoint& endpoint) { endpoint.note_committed(); });
  });
  saving_group_.reset();
}

void Job::fail() {
  ++verdict_.failures;
  if (phase_ == Phase::recovering || std::ranges::any_of(ranks_, &Rank::replaying)) ++verdict_.overlapping_failures;
  const int victim = any_rank();
  const bool whole_host = chance(2) && hosts_.back() != 0;
  for (Rank& rank : ranks_) {
    const bool host_lost = whole_host && hosts_[rank.number] == hosts_[victim];
    if (host_lost) rank.on_host = rank.with_logger;
    if (!host_lost && groups_[rank.number] != groups_[victim]) continue;
    rank.dead = true;
    near_->kill(rank.number);
  }
  far_->revoke();
  saving_group_.reset();
  phase_ = Phase::recovering;
  for (Rank& rank : ranks_) {
    rank.quiesced = true;
    if (!rank.dead) in(rank.number, [](Endpoint& endpoint) { endpoint.quiesce(Drain::recovery); });
  }
}

void Job::restore(Rank& rank) {
  rank.arena.restore(rank.image);
  rank.dead = false;
  ++rank.restores;
  Events* events = rank.program->endpoint.events();
  if (!events) return;
  std::vector<Event> replay(rank.on_host.events.begin() + static_cast<long>(events->position()),
                            rank.on_host.events.end());
  for (Event& event : replay) {
    const bool is_match = event.kind == static_cast<std::uint32_t>(Choice::match);
    if (is_match && scenario_.sabotage == Sabotage::forget_matches) event.value = 0;
  }
  in(rank.number, [&](Endpoint& endpoint) {
    endpoint.note_restored();
    events->attach(rank, replay, scenario_.sabotage == Sabotage::forget_misses ? 0 : rank.on_host.misses);
    if (scenario_.sabotage != Sabotage::send_during_replay) endpoint.begin_replay();
  });
}

void Job::step_runtime() {
  const bool all_quiet = std::ranges::all_of(
      ranks_, [](Rank& rank) { return rank.dead || !rank.quiesced || rank.program->endpoint.quiet(); });
  if (phase_ == Phase::recovering) {
    if (!all_quiet) return;
    for (Rank& rank : ranks_) {
      if (rank.dead) restore(rank);
    }
    attach_all();
  } else if (phase_ == Phase::draining_group) {
    if (all_quiet || scenario_.sabotage == Sabotage::no_drain) save_group();
  } else if (saving_group_) {
    if (chance(3)) commit_group();
  } else if (chance(4)) {
    const auto wanted = std::ranges::find_if(ranks_, &Rank::checkpoint_wanted);
    saving_group_ = chance(3) ? kWholeJob : groups_[wanted == ranks_.end() ? any_rank() : wanted->number];
    phase_ = Phase::draining_group;
    for_group(*saving_group_, [&](Rank& rank) {
      rank.checkpoint_wanted = false;
      rank.quiesced = true;
      in(rank.number,
         [&](Endpoint& endpoint) { endpoint.quiesce(saving_group_ == kWholeJob ? Drain::job : Drain::group); });
    });
  }
}

void Job::step() {
  const bool troubled = phase_ == Phase::recovering || std::ranges::any_of(ranks_, &Rank::replaying);
  if (verdict_.failures < kMostFailures && chance(troubled ? 40 : 120 * size_)) return fail();
  if (chance(12)) return step_runtime();
  // Events linger until some message waits for them, which is the worst that a logger may do.
  if (const int rank = any_rank(); chance(logger_slowness_) && std::exchange(ranks_[rank].waits_for_logger, false))
    return log_events(hosts_[rank]);
  Rank& rank = ranks_[any_rank()];
  if (rank.dead) return;
  in(rank.number, [&](Endpoint& endpoint) {
    endpoint.poll();
    if (!rank.quiesced) rank.program->step(random_(), scenario_.repeatable ? 0 : rank.restores);
  });
}

bool Job::finished() {
  return phase_ == Phase::running && std::ranges::all_of(ranks_, [&](Rank& rank) {
           return rank.program->finished() && !rank.program->endpoint.replaying();
         });
}

// In the ranks' final histories, each message was sent once and received once, with the same bytes.
void Job::check_messages() {
  for (std::size_t index = 0; index < plan_.messages.size(); ++index) {
    const Plan::Message& message = plan_.messages[index];
    if (ranks_[message.from].program->sent[index] == ranks_[message.to].program->received[index]) continue;
    verdict_.violation =
        fmt::format("message {} from rank {} to rank {} was lost, doubled or changed", index, message.from, message.to);
  }
}

Verdict Job::run() {
  for (int steps = 0; steps < kMostSteps && !verdict_.fell_back; ++steps) {
    if (finished()) return check_messages(), verdict_;
    step();
  }
  // A replay that has gone astray may also wait for ever, which the runtime's deadline turns into a fall-back.
  const bool stalled_replay = !scenario_.repeatable && std::ranges::any_of(ranks_, &Rank::replaying);
  if (!verdict_.fell_back && !stalled_replay) verdict_.violation = "the job made no progress";
  return verdict_;
}

}  // namespace

Verdict simulate(const Scenario& scenario) { return Job(scenario).run(); }

}  // namespace belay::channel::sim
