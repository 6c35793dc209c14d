#include "runtime/protocol/relay.h"

#include <algorithm>

namespace belay::runtime {
namespace {

// Of one daemon's output on its way to the coordinator.
constexpr std::size_t kOutputWindow = std::size_t{512} << 10;

std::size_t weight_of(const News& news) {
  const auto* output = std::get_if<notice::Output>(&news);
  return sizeof(Notice) + (output ? output->bytes.size() : 0);
}

bool starts_whole_job(const Order& order) {
  return std::holds_alternative<task::Start>(order.task) && order.ranks.empty();
}

void log_events(Ledger& ledger, Downlinks& links, int child, EventBatch batch) {
  links.send({child}, Parcel{child, Stable{batch.epoch, batch.round}});
  ledger.record(child, std::move(batch));
}

}  // namespace

std::optional<Answer> Reduction::add(int source, Answer answer) {
  if (missing_.erase(source) == 0) return std::nullopt;
  if (answer.urgent) {
    missing_.clear();
    return answer;
  }
  merged_.merge(std::move(answer));
  if (!missing_.empty()) return std::nullopt;
  return std::move(merged_);
}

Branch::Branch(int self, launch::Tree subtree, Downlinks& links, Ports ports)
    : self_(self),
      tree_(std::move(subtree)),
      children_(tree_.children(self)),
      links_(links),
      ports_(std::move(ports)) {}

void Branch::from_parent(const Down& message) {
  const auto* order = std::get_if<Order>(&message);
  if (!order) return take(std::get<Parcel>(message));
  if (order->round <= last_order_) return;
  last_order_ = order->round;
  if (const auto* expel = std::get_if<task::Expel>(&order->task)) drop(expel->daemon);
  links_.send(children_, message);
  take(*order);
}

void Branch::take(const Order& order) {
  const auto closed = [&](const auto& entry) {
    return std::count(order.open.begin(), order.open.end(), entry.first) == 0;
  };
  own_answers_[order.round];
  open(order.round);
  std::erase_if(own_answers_, closed);
  std::erase_if(reductions_, closed);
  if (std::holds_alternative<task::Expel>(order.task)) {
    repair(order.round);
  } else if (const auto* fetch = std::get_if<task::FetchEvents>(&order.task)) {
    answer(order.round, {.events = ledger_.logs_of(fetch->daemons)});
  } else {
    if (starts_whole_job(order)) ledger_.restart(order.round);
    ports_.obey(order);
  }
}

void Branch::take(const Parcel& parcel) {
  if (parcel.daemon != self_) {
    if (tree_.contains(parcel.daemon)) links_.send({tree_.next_hop(self_, parcel.daemon)}, parcel);
  } else if (const auto* input = std::get_if<Input>(&parcel.content)) {
    ports_.input(*input);
  } else if (const auto* stable = std::get_if<Stable>(&parcel.content)) {
    ports_.stable(*stable);
  } else {
    const std::uint64_t number = std::get<Receipt>(parcel.content).number;
    for (; !unreceipted_.empty() && unreceipted_.front().number <= number; unreceipted_.pop_front()) {
      unreceipted_bytes_ -= weight_of(unreceipted_.front().news);
    }
  }
}

void Branch::repair(Round round) {
  repair_ = round;
  for (const Notice& notice : unreceipted_) ports_.up(notice);
  for (const auto& [open_round, answer] : own_answers_) {
    open(open_round);
    if (answer) add(open_round, self_, *answer);
  }
}

void Branch::drop(int child) {
  if (std::erase(children_, child) == 0) return;
  tree_.drop_branch(child);
  links_.cut(child);
}

void Branch::open(Round round) {
  std::vector<int> sources = children_;
  sources.push_back(self_);
  reductions_.insert_or_assign(round, Reduction(sources));
}

void Branch::add(Round round, int source, Answer answer) {
  const auto found = reductions_.find(round);
  if (found == reductions_.end()) return;
  if (auto merged = found->second.add(source, std::move(answer))) ports_.up(Report{round, repair_, std::move(*merged)});
}

void Branch::from_child(int child, Up message) {
  if (auto* batch = std::get_if<EventBatch>(&message)) return log_events(ledger_, links_, child, std::move(*batch));
  auto* report = std::get_if<Report>(&message);
  if (!report) return ports_.up(message);
  if (report->repair == repair_) add(report->round, child, std::move(report->answer));
}

void Branch::child_lost(int child, const std::string& cause) {
  drop(child);
  notify(notice::DaemonLost{child, cause});
}

void Branch::answer(Round round, Answer answer) {
  const auto found = own_answers_.find(round);
  if (found == own_answers_.end()) return;
  found->second = answer;
  add(round, self_, std::move(answer));
}

void Branch::notify(News news) {
  unreceipted_bytes_ += weight_of(news);
  unreceipted_.push_back({self_, ++notices_, std::move(news)});
  ports_.up(unreceipted_.back());
}

bool Branch::congested() const { return unreceipted_bytes_ >= kOutputWindow; }

Root::Root(launch::Tree tree, Downlinks& links, Ports ports)
    : tree_(std::move(tree)),
      children_(tree_.children(launch::kCoordinator)),
      links_(links),
      ports_(std::move(ports)) {}

Round Root::ask(Task task, Ranks ranks, Then then) {
  const Round round = ++last_order_;
  if (then) open_.emplace(round, OpenRound{Reduction(children_), std::move(then)});
  Order order{.round = round, .ranks = std::move(ranks), .task = std::move(task)};
  for (const auto& entry : open_) order.open.push_back(entry.first);
  if (starts_whole_job(order)) ledger_.restart(round);
  links_.send(children_, order);
  unconfirmed_.push_back(std::move(order));
  return round;
}

void Root::tell(Task task, Ranks ranks) { ask(std::move(task), std::move(ranks), nullptr); }

void Root::send(int daemon, Input input) { post({daemon, std::move(input)}); }

void Root::post(Parcel parcel) {
  if (!tree_.contains(parcel.daemon)) return;
  const int hop = tree_.next_hop(launch::kCoordinator, parcel.daemon);
  links_.send({hop}, std::move(parcel));
}

void Root::from_child(int child, Up message) {
  if (auto* batch = std::get_if<EventBatch>(&message)) return log_events(ledger_, links_, child, std::move(*batch));
  if (auto* report = std::get_if<Report>(&message)) return take(child, std::move(*report));
  take(std::get<Notice>(message));
}

void Root::take(int child, Report report) {
  const auto found = open_.find(report.round);
  if (report.repair != repair_ || found == open_.end()) return;
  std::optional<Answer> merged = found->second.reduction.add(child, std::move(report.answer));
  if (!merged) return;
  while (!merged->urgent && !unconfirmed_.empty() && unconfirmed_.front().round <= report.round)
    unconfirmed_.pop_front();
  const Then then = std::move(found->second.then);
  open_.erase(found);
  then(std::move(*merged));
}

void Root::take(const Notice& notice) {
  if (!tree_.contains(notice.daemon)) return;
  Heard& heard = heard_[notice.daemon];
  owed_receipts_.insert(notice.daemon);
  heard.unreceipted_bytes += weight_of(notice.news);
  receipts_due_ |= heard.unreceipted_bytes >= kOutputWindow / 2;
  // Either a repeat, or ahead of some that were lost; in that case all of them will come again.
  if (notice.number != heard.notices + 1) return;
  ++heard.notices;
  if (const auto* lost = std::get_if<notice::DaemonLost>(&notice.news)) return expel(lost->daemon, lost->cause);
  ports_.hear(notice.news);
}

void Root::expel(int daemon, const std::string& cause) {
  if (!tree_.contains(daemon)) return;
  if (std::erase(children_, daemon) != 0) links_.cut(daemon);
  const std::vector<int> orphans = tree_.remove(daemon);
  children_.insert(children_.end(), orphans.begin(), orphans.end());
  for (const Order& order : unconfirmed_) links_.send(orphans, order);
  for (auto& [round, open] : open_) open.reduction = Reduction(children_);
  repair_ = ask(task::Expel{daemon}, {}, nullptr);
  ports_.lost(daemon, cause, orphans);
}

void Root::send_receipts() {
  for (const int daemon : std::exchange(owed_receipts_, {})) {
    heard_[daemon].unreceipted_bytes = 0;
    post({daemon, Receipt{heard_[daemon].notices}});
  }
  receipts_due_ = false;
}

}  // namespace belay::runtime
