#include "runtime/coordinator/session.h"

#include <csignal>

#include "runtime/launch/net/fence.h"

namespace belay::runtime {
namespace {

launch::Tree tree_of(const JobState& state) { return {state.hosts, state.options.method.fanout}; }

}  // namespace

Session::Session(io::Loop& loop, JobState& state, Services& services, const launch::StartElsewhere& elsewhere,
                 Events events)
    : loop_(loop),
      state_(state),
      events_(std::move(events)),
      starter_(loop, tree_of(state), state.options.method, starter_events(), elsewhere),
      children_(loop, {[this](int child, Up message) { on_message(child, std::move(message)); },
                       [this](int child, const std::string& cause) { on_child_lost(child, cause); }}),
      root_(tree_of(state), children_,
            {events_.hear, [this](int daemon, const std::string& cause,
                                  const auto& orphans) { on_expelled(daemon, cause, orphans); }}),
      supervisor_(state, root_, services),
      timer_(loop) {
  if (contact().address.port != 0) timer_.every(io::beat_period(state.options), [this] { beat(); });
}

launch::Starter::Events Session::starter_events() {
  return {
      .child = [this](int child, Fd link) { loop_.call([&] { children_.connect(child, std::move(link)); }); },
      .failed = [this](int, const std::string& message) { loop_.call([&] { events_.hear(notice::Fatal{message}); }); },
      .orphan =
          [this](int daemon, Fd link) {
            orphans_[daemon] = {std::move(link)};
            loop_.call([this] { adopt_orphans(); });
          },
  };
}

void Session::on_message(int child, Up message) {
  // Last lines may still come from a job that ended without waiting for its ranks.
  if (dismissed_ && !std::holds_alternative<Notice>(message)) return;
  root_.from_child(child, std::move(message));
  if (root_.receipts_due()) send_receipts();
}

void Session::send_receipts() {
  if (events_.can_take_output()) root_.send_receipts();
}

void Session::on_child_lost(int child, const std::string& cause) {
  if (!dismissed_) return root_.expel(child, cause);
  if (!children_.any_connected()) loop_.stop();
}

void Session::on_expelled(int daemon, const std::string& cause, const std::vector<int>& orphans) {
  if (dismissed_) return;
  if (state_.fences.contains(daemon)) expelled_[daemon] = io::kBeatsToLoss;
  trip_fences();
  for (const int orphan : orphans) children_.expect(orphan);
  adopt_orphans();
  supervisor_.host_lost(daemon, cause);
  events_.repaired();
}

void Session::adopt_orphans() {
  for (auto each = orphans_.begin(); each != orphans_.end();) {
    const bool member = root_.tree().contains(each->first) && !dismissed_;
    const bool child = member && root_.tree().node(each->first).parent == launch::kCoordinator;
    if (child) children_.connect(each->first, std::move(each->second.socket));
    each = child || !member ? orphans_.erase(each) : std::next(each);
  }
}

// A datagram may be lost, so each is sent several times.
void Session::trip_fences() {
  for (auto& [daemon, sendings_left] : expelled_) {
    launch::trip_fence(state_.fences.at(daemon));
    --sendings_left;
  }
  std::erase_if(expelled_, [](const auto& entry) { return entry.second == 0; });
}

void Session::beat() {
  trip_fences();
  children_.beat();
  send_receipts();
  // Nobody has missed the orphan's parent. Only one of the two can stay, and by now the parent has frozen its ranks if
  // it is the one that is cut off.
  std::vector<int> parents;
  for (auto& [daemon, orphan] : orphans_) {
    if (++orphan.beats > io::kBeatsOfMargin) parents.push_back(root_.tree().node(daemon).parent);
  }
  for (const int parent : parents) root_.expel(parent, "its children cannot reach it");
}

void Session::suspend(bool suspended) {
  root_.tell(task::Signal{suspended ? SIGSTOP : SIGCONT});
  root_.tell(task::Suspend{suspended});
}

void Session::dismiss() {
  dismissed_ = true;
  orphans_.clear();
  root_.tell(task::Dismiss{});
  timer_.once(io::kFarewell, [this] { loop_.stop(); });
  while (children_.any_connected() && timer_.pending()) loop_.run();
}

}  // namespace belay::runtime
