#include "runtime/launch/starter.h"

#include <fcntl.h>
#include <sys/socket.h>

#include <algorithm>
#include <csignal>
#include <deque>
#include <map>
#include <unordered_map>

#include "base/error.h"
#include "base/path.h"
#include "base/program.h"
#include "control/codec.h"
#include "runtime/launch/attempt.h"
#include "runtime/launch/net/call.h"
#include "runtime/launch/net/handshake.h"
#include "runtime/launch/net/listener.h"
#include "runtime/launch/net/network.h"
#include "runtime/launch/notes.h"
#include "runtime/launch/remote.h"
#include "runtime/launch/system/text.h"

namespace belay::launch {

using runtime::io::Loop;
using runtime::io::Timer;

namespace {

// For a peer that is known to be waiting for what we send.
constexpr std::chrono::seconds kExchangeLimit(5);
// For a daemon to end its ranks and clean up, once its link has closed.
constexpr std::chrono::seconds kFarewellLimit(5);
// For the lines that say why a daemon failed, once one has said that it did.
constexpr std::chrono::milliseconds kRestOfComplaint(500);
// Daemons that have checked in and whose parent has not. Any more call again.
constexpr std::size_t kMostOnHold = 256;
// Stands in for a daemon's number where one command starts them all.
constexpr int kWholeGroup = -2;

}  // namespace

class Starter::State : public std::enable_shared_from_this<State> {
 public:
  State(Loop& loop, int self, Plan plan, Events events)
      : loop_(loop), self_(self), plan_(std::move(plan)), events_(std::move(events)), delivery_(loop) {
    exits_.emplace(loop_, SIGCHLD, [this] { notice_exits(); });
  }

  void start_as_coordinator(const StartElsewhere& elsewhere) {
    const std::vector<Tree::Node>& nodes = plan_.tree.nodes();
    if (!elsewhere) engine_ = choose_engine(plan_.method, plan_.tree);
    plan_.grouped = elsewhere || engine_ != Engine::kSsh;
    const auto direct = [&](const Tree::Node& node) {
      return engine_ == Engine::kSsh && node.parent == kCoordinator && is_this_host(node.host.name);
    };
    if (!std::all_of(nodes.begin(), nodes.end(), direct)) {
      plan_.coordinator.secret = random_token();
      listen(listen_anywhere());
      plan_.coordinator.address = addresses_[kCoordinator] = address_;
    }
    for (const Tree::Node& node : nodes) {
      if (direct(node)) {
        start_here(node.daemon);
        continue;
      }
      if (node.parent == kCoordinator) await_attach(node.daemon);
      if (plan_.grouped) await_check_in(node.daemon);
      if (elsewhere) elsewhere(node.daemon, ticket(Ticket::Way::kCheckIn, node.daemon));
      if (!plan_.grouped && node.parent == kCoordinator) start_by_ssh(node.daemon, Ticket::Way::kToParent);
    }
    if (engine_ != Engine::kSsh) start_group();
  }

  void start_as_daemon(Fd listener) {
    const std::vector<int> children = plan_.tree.children(self_);
    if (children.empty()) return;
    listen(listener ? std::move(listener) : listen_anywhere());
    for (const int child : children) {
      await_attach(child);
      if (plan_.grouped) continue;
      // A name such as localhost was meant as the coordinator sees it, and its own host need not run sshd.
      const std::string& name = host_of(child).name;
      if (plan_.flat || name == plan_.coordinator.address.host || is_this_host(name)) {
        hand_to_coordinator(child, "");
      } else {
        start_by_ssh(child, Ticket::Way::kToParent);
      }
    }
  }

  void close() {
    closed_ = true;
    listener_.reset();
    exits_.reset();
    delivery_.cancel();
    attaching_.clear();
    checking_in_.clear();
    on_hold_.clear();
    const Clock::time_point deadline = Clock::now() + kFarewellLimit;
    for (auto& [daemon, attempt] : attempts_) {
      // Killed outright, srun and Hydra would leave what they are still starting.
      if (!attempt.succeeded() && daemon == kWholeGroup) attempt.process().signal(SIGTERM);
      if (attempt.succeeded() || daemon == kWholeGroup) attempt.process().wait_until(deadline);
    }
    attempts_.clear();
  }

  const Contact& contact() const { return plan_.coordinator; }

 private:
  using Deadlines = std::map<int, Timer>;  // by daemon

  const Host& host_of(int daemon) const { return plan_.tree.node(daemon).host; }
  std::string name_of(int daemon) const { return daemon == kCoordinator ? this_host() : host_of(daemon).name; }
  std::chrono::milliseconds timeout() const { return std::chrono::milliseconds(plan_.method.timeout_ms); }

  std::string ticket(Ticket::Way way, int daemon) const {
    return write_ticket({way, daemon, {address_, plan_.coordinator.secret}, plan_.method.timeout_ms});
  }

  void listen(Fd socket) {
    address_ = address_of(socket);
    listener_.emplace(loop_, std::move(socket), plan_.coordinator.secret, [this](const std::string& first, Fd link) {
      try {
        std::visit([&](const auto& note) { admit(note, std::move(link)); }, control::decode<note::First>(first));
      } catch (const Failure&) {
        return;  // The caller has gone again. If it was a daemon, its deadline still runs.
      }
    });
  }

  // Starting.

  void start_here(int daemon) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) fail_errno("cannot make a socket pair");
    Fd ours(ends[0]);
    const Fd theirs(ends[1]);
    write_all(ours.get(), ticket(Ticket::Way::kLocal, daemon), "a daemon's ticket");
    const Command command{.words = {plan_.belay, "daemon"}, .input = theirs.get(), .outlives_us = true};
    attempts_.try_emplace(daemon, loop_, command, std::nullopt);
    fcntl(ours.get(), F_SETFL, O_NONBLOCK);
    welcome(daemon, std::move(ours));
  }

  void start_by_ssh(int daemon, Ticket::Way way) {
    attempts_.try_emplace(daemon, loop_, ssh_command(plan_, host_of(daemon), {plan_.belay, "daemon"}),
                          ticket(way, daemon));
  }

  void start_group() {
    for (const Tree::Node& node : plan_.tree.nodes()) by_name_[node.host.name] = node.daemon;
    group_ = engine_ == Engine::kSlurm ? start_by_slurm(plan_) : start_by_hydra(plan_);
    Attempt& group = attempts_.try_emplace(kWholeGroup, loop_, group_.command, "").first->second;
    group.on_output([this, &group] { notice_complaints(group.output()); });
  }

  void hand_to_coordinator(int child, const std::string& failed_hop) {
    plan_.flat |= !failed_hop.empty();
    expect(attaching_, child, 2 * timeout());
    try {
      call(plan_.coordinator, control::encode<note::First>(note::StartForMe{child, address_, failed_hop}),
           Clock::now() + timeout());
    } catch (const Failure& failure) {
      report_failure(child, failed_hop.empty() ? failure.what() : failed_hop + "; " + failure.what());
    }
  }

  // Where the coordinator starts a daemon, it knows best why that failed, so the parent waits longer.
  void await_attach(int child) { expect(attaching_, child, plan_.grouped ? 2 * timeout() : timeout()); }

  void await_check_in(int daemon) { expect(checking_in_, daemon, timeout()); }

  void expect(Deadlines& deadlines, int daemon, std::chrono::milliseconds limit, std::optional<int> status = {}) {
    deadlines.insert_or_assign(daemon, Timer(loop_, limit, [this, daemon, status] { give_up(daemon, status); }));
  }

  // Callers.

  void admit(const note::Attach& note, Fd link) {
    if (attaching_.contains(note.daemon)) welcome(note.daemon, std::move(link));
  }

  void welcome(int child, Fd link) {
    Plan plan = plan_;
    plan.tree = plan_.tree.subtree(child);
    send_note(link, control::encode(plan), Clock::now() + kExchangeLimit);
    attaching_.erase(child);
    succeed(child);
    deliver(std::move(link), [this, child](Fd given) { events_.child(child, std::move(given)); });
  }

  void admit(const note::CheckIn& note, Fd link) {
    int daemon = note.daemon;
    if (!note.slurm_node.empty())
      daemon = by_name_.contains(note.slurm_node) ? by_name_[note.slurm_node] : kCoordinator;
    if (!checking_in_.contains(daemon)) return;
    const int parent = plan_.tree.node(daemon).parent;
    addresses_[daemon] = note.address;
    if (addresses_.contains(parent)) {
      assign(daemon, link);
    } else if (on_hold_.size() < kMostOnHold) {
      on_hold_.emplace(parent, std::pair(daemon, std::move(link)));
    }
    while (auto child = on_hold_.extract(daemon)) assign(child.mapped().first, child.mapped().second);
  }

  void assign(int daemon, const Fd& link) {
    const note::Assignment assignment{daemon, addresses_[plan_.tree.node(daemon).parent]};
    send_note(link, control::encode(assignment), Clock::now() + kExchangeLimit);
    checking_in_.erase(daemon);
    succeed(daemon);
    if (checking_in_.empty()) succeed(kWholeGroup);
  }

  void admit(const note::StartForMe& note, Fd) {
    if (self_ != kCoordinator || !plan_.tree.contains(note.daemon) || attempts_.contains(note.daemon)) return;
    const Tree::Node& node = plan_.tree.node(note.daemon);
    if (!note.failed_hop.empty() && !std::exchange(plan_.flat, true)) {
      report(fmt::format("{} cannot start the daemon on {} ({}); going on with a flat start from {}",
                         name_of(node.parent), node.host.name, note.failed_hop, this_host()));
    }
    addresses_[node.parent] = note.parent;
    await_check_in(node.daemon);
    if (is_this_host(node.host.name)) {
      const Command command{.words = {plan_.belay, "daemon"}, .outlives_us = true};
      attempts_.try_emplace(node.daemon, loop_, command, ticket(Ticket::Way::kCheckIn, node.daemon));
    } else {
      start_by_ssh(node.daemon, Ticket::Way::kCheckIn);
    }
  }

  void admit(const note::Rejoin& note, Fd link) {
    if (!events_.orphan || !plan_.tree.contains(note.daemon)) return;
    deliver(std::move(link), [this, note](Fd given) { events_.orphan(note.daemon, std::move(given)); });
  }

  // Outcomes.

  void succeed(int daemon) {
    const auto attempt = attempts_.find(daemon);
    if (attempt != attempts_.end() && !attempt->second.succeeded()) attempt->second.succeed();
  }

  void notice_exits() {
    std::vector<std::pair<int, int>> early;
    for (auto& [daemon, attempt] : attempts_) {
      const std::optional<int> status = attempt.process().status();
      if (status && !attempt.succeeded()) early.emplace_back(daemon, *status);
    }
    for (const auto& [daemon, status] : early) {
      if (daemon != kWholeGroup) {
        give_up(daemon, status);
      } else if (!checking_in_.empty()) {
        give_up(first_missing(), status);
      }
    }
  }

  // srun and Hydra keep running when one of their daemons cannot, so only their output tells before the deadline.
  void notice_complaints(const std::string& output) {
    for (const std::string_view word : words_of_complaints(output)) {
      const auto named = by_name_.find(std::string(word));
      if (named == by_name_.end() || addresses_.contains(named->second) || !checking_in_.contains(named->second))
        continue;
      expect(checking_in_, named->second, kRestOfComplaint, 1);
    }
  }

  // The first daemon that has not checked in, as opposed to waiting for its parent to.
  int first_missing() const {
    const auto missing = std::find_if(checking_in_.begin(), checking_in_.end(),
                                      [&](const auto& entry) { return !addresses_.contains(entry.first); });
    return (missing != checking_in_.end() ? missing : checking_in_.begin())->first;
  }

  // `status` is that of the command that was to start the daemon; without one, time has run out.
  void give_up(int daemon, std::optional<int> status) {
    const auto attempt = attempts_.find(plan_.grouped ? kWholeGroup : daemon);
    const bool ours = attempt != attempts_.end();
    const Diagnosis diagnosis = diagnose(engine_, plan_, name_of(daemon), status, ours ? attempt->second.output() : "");
    if (ours && !plan_.grouped) attempts_.erase(attempt);
    if (ours && self_ != kCoordinator && !diagnosis.reached_host) {
      hand_to_coordinator(daemon, diagnosis.cause);
    } else {
      report_failure(daemon, diagnosis.text());
    }
  }

  void report_failure(int daemon, const std::string& why) {
    attaching_.erase(daemon);
    checking_in_.erase(daemon);
    const std::string message = fmt::format("cannot start the daemon on {}, below {}: {}", name_of(daemon),
                                            name_of(plan_.tree.node(daemon).parent), why);
    deliver(Fd(), [this, daemon, message](Fd) { events_.failed(daemon, message); });
  }

  // The runtime is called from here alone, where none of our own work is under way.
  void deliver(Fd link, std::function<void(Fd)> event) {
    undelivered_.emplace_back(std::move(link), std::move(event));
    delivery_.once({}, [this] {
      for (const std::shared_ptr<State> alive = shared_from_this(); !closed_ && !undelivered_.empty();) {
        auto [given, next] = std::move(undelivered_.front());
        undelivered_.pop_front();
        next(std::move(given));
      }
    });
  }

  Loop& loop_;
  int self_;
  Plan plan_;
  Events events_;
  Engine engine_ = Engine::kSsh;
  Address address_;
  std::optional<Listener> listener_;
  std::map<int, Attempt> attempts_;
  Deadlines attaching_;  // the children that are still to come
  std::deque<std::pair<Fd, std::function<void(Fd)>>> undelivered_;
  std::optional<runtime::io::SignalWatch> exits_;
  Timer delivery_;
  bool closed_ = false;

  // In the coordinator only.
  GroupStart group_;
  Deadlines checking_in_;
  std::map<int, Address> addresses_;
  std::multimap<int, std::pair<int, Fd>> on_hold_;  // by the parent whose address they wait for
  std::unordered_map<std::string, int> by_name_;
};

Plan plan_here(Tree tree, Method method) {
  return {.tree = std::move(tree),
          .method = std::move(method),
          .belay = own_program(),
          .directory = absolute_path("."),
          .search_path = variable("PATH")};
}

Starter::Starter(Loop& loop, const Tree& tree, const Method& method, Events events, const StartElsewhere& elsewhere)
    : state_(std::make_shared<State>(loop, kCoordinator, plan_here(tree, method), std::move(events))) {
  state_->start_as_coordinator(elsewhere);
}

Starter::Starter(Loop& loop, Membership& membership, Events events)
    : state_(std::make_shared<State>(loop, membership.self, membership.plan, std::move(events))) {
  state_->start_as_daemon(std::move(membership.listener));
}

Starter::~Starter() { state_->close(); }

const Contact& Starter::contact() const { return state_->contact(); }

}  // namespace belay::launch
