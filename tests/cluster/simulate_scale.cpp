// simulate_scale HOSTS RANKS-PER-HOST: runs the real tree and the real routing for a launch and one checkpoint, with a
// queue in place of the network. Prints the longest chain of messages, and what passes through the coordinator.
#include <malloc.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <deque>
#include <memory>

#include "control/codec.h"
#include "runtime/launch/starter.h"
#include "runtime/protocol/relay.h"

namespace belay::runtime {
namespace {

using launch::kCoordinator;

std::size_t heap_bytes() {
  const struct mallinfo2 heap = mallinfo2();
  return heap.uordblks + heap.hblkhd;
}

class Simulation : Downlinks {
 public:
  Simulation(int hosts, int ranks_per_host) : ranks_per_host_(ranks_per_host), branches_(hosts) {
    const std::size_t before = heap_bytes();
    std::vector<launch::Host> names(hosts);
    for (int host = 0; host < hosts; ++host) names[host].name = "node" + std::to_string(host);
    root_.emplace(launch::Tree(names, launch::kDefaultFanout), static_cast<Downlinks&>(*this), Root::Ports{});
    root_bytes = heap_bytes() - before;
    start_children(kCoordinator, root_->tree(), 0);
  }

  // Returns the hops from the order to the last answer.
  int round(Task task) {
    int hops = 0;
    now_ = 0;
    root_->ask(std::move(task), {}, [&](Answer answer) {
      hops = now_;
      const std::size_t with_answer = heap_bytes();
      answer = {};
      answer_bytes = std::max(answer_bytes, with_answer - std::min(with_answer, heap_bytes()));
    });
    for (; !in_flight_.empty(); in_flight_.pop_front()) {
      now_ = in_flight_.front().first;
      in_flight_.front().second();
    }
    return hops;
  }

  int launch_depth = 0;
  int root_messages = 0;
  std::size_t root_bytes = 0;
  std::size_t answer_bytes = 0;

 private:
  void start_children(int parent, const launch::Tree& tree, int depth) {
    launch_depth = std::max(launch_depth, depth);
    for (const int child : tree.children(parent)) {
      const auto handed = control::decode<launch::Tree>(control::encode(tree.subtree(child)));
      const Branch::Ports ports{[=, this](const Up& message) { send_up(child, parent, message); },
                                [=, this](const Order& order) { obey(child, order); }};
      branches_[child] = std::make_unique<Branch>(child, handed, static_cast<Downlinks&>(*this), ports);
      start_children(child, handed, depth + 1);
    }
  }

  void obey(int daemon, const Order& order) {
    Answer answer;
    if (std::holds_alternative<task::AwaitImages>(order.task)) {
      for (int i = 0; i < ranks_per_host_; ++i) answer.bytes[daemon * ranks_per_host_ + i] = 1 << 30;
    }
    branches_[daemon]->answer(order.round, std::move(answer));
  }

  void send_up(int child, int parent, const Up& message) {
    root_messages += parent == kCoordinator;
    in_flight_.emplace_back(now_ + 1, [=, this, bytes = encode_up(message)] {
      if (parent == kCoordinator) return root_->from_child(child, decode_up(bytes));
      branches_[parent]->from_child(child, decode_up(bytes));
    });
  }

  void send(const std::vector<int>& children, const Down& message) override {
    for (const int child : children) {
      root_messages += root_->tree().node(child).parent == kCoordinator;
      in_flight_.emplace_back(now_ + 1, [=, this] { branches_[child]->from_parent(message); });
    }
  }

  void cut(int) override {}

  int ranks_per_host_;
  std::optional<Root> root_;
  std::vector<std::unique_ptr<Branch>> branches_;
  std::deque<std::pair<int, std::function<void()>>> in_flight_;
  int now_ = 0;
};

}  // namespace
}  // namespace belay::runtime

int main(int argc, char** argv) {
  namespace task = belay::runtime::task;
  if (argc != 3) return 2;
  belay::runtime::Simulation job(std::atoi(argv[1]), std::atoi(argv[2]));
  const int pause = job.round(task::Quiesce{}) + job.round(task::Save{}) + job.round(task::Resume{});
  const int hops = pause + job.round(task::AwaitImages{}) + job.round(task::Outcome{});
  std::printf(R"({"launch_depth": %d, "checkpoint_hops": %d, "root_messages": %d, "root_bytes": %zu})"
              "\n",
              job.launch_depth, hops, job.root_messages, job.root_bytes + job.answer_bytes);
}
