#include "runtime/daemon/daemon.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include "base/error.h"
#include "runtime/daemon/host.h"
#include "runtime/daemon/keeper.h"
#include "runtime/io/children.h"
#include "runtime/launch/starter.h"

namespace belay::runtime {
namespace {

// A daemon's place in the tree. What it does on its own host is in LocalHost.
class Daemon {
 public:
  Daemon(io::Loop& loop, launch::Membership& membership, const StageRecord& stage_record)
      : loop_(loop),
        membership_(membership),
        name_(membership.plan.tree.node(membership.self).host.name),
        starter_(loop, membership, starter_events()),
        children_(loop, {[this](int child, Up message) { branch_.from_child(child, std::move(message)); },
                         [this](int child, const std::string& cause) { on_child_lost(child, cause); }}),
        branch_(membership.self, membership.plan.tree, children_,
                {.up = [this](const Up& message) { parent_->send(encode_up(message)); },
                 .obey = [this](const Order& order) { obey(order); },
                 .input = [this](const Input& input) { host_.input(input); },
                 .stable = [this](const Stable& stable) { host_.events().on_stable(stable); }}),
        host_(loop, membership.self, name_, membership.plan.coordinator.secret, branch_, stage_record),
        heartbeat_(loop),
        farewell_(loop),
        terminated_(loop, SIGTERM, [this] { branch_.notify(notice::Terminated{}); }),
        unkept_(loop, kKeeperDied, [this] {
          take_over_from_keeper();
          loop_.stop();
        }) {
    link_to_parent(std::move(membership.parent));
  }

  void run() {
    try {
      loop_.run();
    } catch (const Failure& failure) {
      branch_.notify(notice::Fatal{fmt::format("on {}: {}", name_, failure.what())});
      parent_->flush();
    }
    host_.signal_all(SIGKILL);
  }

 private:
  launch::Starter::Events starter_events() {
    return {.child = [this](int child, Fd link) { loop_.call([&] { children_.connect(child, std::move(link)); }); },
            .failed = [this](int, const std::string& message) { branch_.notify(notice::Fatal{message}); }};
  }

  void link_to_parent(Fd socket) {
    const auto frame = [this](std::string_view bytes) {
      if (std::exchange(frozen_, false)) host_.signal_all(SIGCONT);
      branch_.from_parent(decode_down(bytes));
      host_.throttle();
    };
    parent_ =
        std::make_unique<io::Link>(loop_, std::move(socket), io::Link::Events{frame, [this] { on_parent_lost(); }});
  }

  void obey(const Order& order) {
    if (const auto* prepare = std::get_if<task::Prepare>(&order.task); prepare && prepare->many_hosts) {
      heartbeat_.every(beat_period_ = io::beat_period(prepare->job.options), [this] { beat(); });
    }
    if (const auto* suspend = std::get_if<task::Suspend>(&order.task)) suspended_ = suspend->suspended;
    if (const auto* perish = std::get_if<task::Perish>(&order.task); perish && perish->daemon == membership_.self)
      raise(SIGKILL);
    host_.obey(order);
    if (!std::holds_alternative<task::Dismiss>(order.task)) return;
    dismissed_ = true;
    farewell_.once(children_.any_connected() ? io::kFarewell : std::chrono::seconds(0), [this] { loop_.stop(); });
  }

  void beat() {
    if (suspended_ || dismissed_) return;
    children_.beat();
    // Asked before this beat, which cannot have been answered. A daemon that has itself been held up may have sent its
    // first packet in a long time only just now, so one doubt is not enough.
    const bool doubted = parent_->silent_beats() + 1 >= io::kBeatsToLoss && !coordinator_lives();
    parent_->beat();
    if (std::exchange(doubted_, doubted) && doubted) on_parent_lost();
  }

  // A coordinator may be stopped, or wait for a file system, for as long as it likes: if it had died or given up this
  // host, its kernel would close the link, where now it acknowledges the heartbeats.
  bool coordinator_lives() const {
    if (!orphaned_ && membership_.plan.tree.node(membership_.self).parent != launch::kCoordinator) return false;
    tcp_info info{};
    socklen_t size = sizeof info;
    const bool remote = getsockopt(parent_->fd(), IPPROTO_TCP, TCP_INFO, &info, &size) == 0;
    // Once its buffer is full, only ever rarer probes are sent; so what counts is whether the last was answered.
    const std::chrono::milliseconds unanswered(std::int64_t{info.tcpi_last_ack_recv} - info.tcpi_last_data_sent);
    return !remote || (unanswered < io::kBeatsOfMargin * beat_period_ && info.tcpi_probes < 2);
  }

  void on_child_lost(int child, const std::string& cause) {
    if (!dismissed_) return branch_.child_lost(child, cause);
    if (!children_.any_connected()) loop_.stop();
  }

  void on_parent_lost() {
    if (dismissed_ || std::exchange(orphaned_, true)) return loop_.stop();
    // Until it is known that this host still belongs to the job, its ranks must touch no file.
    host_.signal_all(SIGSTOP);
    try {
      link_to_parent(launch::rejoin(membership_));
    } catch (const Failure&) {
      shutdown(parent_->fd(), SHUT_RDWR);  // now, although the keeper holds it open
      return loop_.stop();
    }
    frozen_ = true;
    host_.events().on_new_logger();
  }

  io::Loop& loop_;
  launch::Membership& membership_;
  std::string name_;
  launch::Starter starter_;
  io::Children children_;
  std::unique_ptr<io::Link> parent_;
  Branch branch_;
  LocalHost host_;
  io::Timer heartbeat_;
  io::Timer farewell_;
  io::SignalWatch terminated_;
  io::SignalWatch unkept_;
  std::chrono::milliseconds beat_period_{};
  bool orphaned_ = false;  // and so a child of the coordinator
  bool doubted_ = false;   // at the last beat: that the parent lives
  bool frozen_ = false;
  bool suspended_ = false;
  bool dismissed_ = false;
};

}  // namespace

int daemon_main() {
  launch::Membership membership = launch::join();
  const StageRecord stage_record;
  const auto clear_up = [&] {
    end_descendants();
    stage_record.remove_stage();
  };
  fork_from_keeper(membership.listener, clear_up);
  raise_descriptor_limit();
  io::Loop loop;
  Daemon(loop, membership, stage_record).run();
  clear_up();
  return 0;
}

}  // namespace belay::runtime
