#include "mpi/coll/algorithm/test/simulation.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cstring>
#include <deque>
#include <map>
#include <memory>

namespace belay::mpi::algorithm::test {
namespace {

class Gapped final : public channel::Layout {
 public:
  void pack(const std::byte* base, std::size_t offset, std::byte* out, std::size_t bytes) const override {
    for (std::size_t at = 0; at < bytes; at += sizeof(Word))
      std::memcpy(out + at, base + 2 * (offset + at), sizeof(Word));
  }
  void unpack(std::byte* base, std::size_t offset, const std::byte* in, std::size_t bytes) const override {
    for (std::size_t at = 0; at < bytes; at += sizeof(Word))
      std::memcpy(base + 2 * (offset + at), in + at, sizeof(Word));
  }
};
const Gapped gapped;

bool overlap(const Buffer& one, const Buffer& other) {
  const auto end = [](const Buffer& buffer) { return buffer.base + buffer.bytes * (buffer.layout ? 2 : 1); };
  return one.bytes != 0 && other.bytes != 0 && one.base < end(other) && other.base < end(one);
}

enum class Action { send, receive, receive_combined, await_receives, await_all, copy, reduce };

// What came before, along the messages.
struct History {
  int depth = 0;
  std::bitset<kMostProcesses> processes;
};

struct Recorded {
  Action action;
  int peer = 0;
  Buffer read, read_too, written;
  Side theirs = Side::left;
  bool done = false;
  History history;
};

class Process final : public Schedule {
 public:
  explicit Process(const Element& element) : element_(element) {}

  void receive_combined(int peer, Side theirs, const std::byte* own, std::byte* out, std::size_t count) override {
    steps.push_back(
        {Action::receive_combined, peer, element_.buffer(own, count), {}, element_.buffer(out, count), theirs});
  }
  void await_receives() override { steps.push_back({Action::await_receives}); }
  void await_all() override { steps.push_back({Action::await_all}); }
  void reduce(const Operands& operands) override {
    const auto buffer = [&](const std::byte* array) { return element_.buffer(array, operands.count); };
    steps.push_back({Action::reduce, 0, buffer(operands.left), buffer(operands.right), buffer(operands.out)});
  }
  std::byte* scratch(std::size_t bytes) override {
    constexpr int kRubbish = 0xa5;
    std::byte* memory = scratch_.emplace_back(new std::byte[bytes]).get();
    std::memset(memory, kRubbish, bytes);
    return memory;
  }

  std::vector<Recorded> steps;
  std::size_t next = 0;
  std::vector<Recorded*> in_flight;
  History history;
  std::size_t bytes_sent = 0;

 private:
  void start_send(int peer, const Buffer& buffer) override { steps.push_back({Action::send, peer, buffer}); }
  void start_receive(int peer, const Buffer& buffer) override {
    steps.push_back({Action::receive, peer, {}, {}, buffer});
  }
  void copy_now(const Buffer& from, const Buffer& to) override { steps.push_back({Action::copy, 0, from, {}, to}); }

  Element element_;
  std::vector<std::unique_ptr<std::byte[]>> scratch_;
};

class Simulation {
 public:
  Simulation(const Job& job, const std::function<void(int, Schedule&)>& describe) : job_(job) {
    for (int number = 0; number < size(); ++number) {
      Process& process = processes_.emplace_back(word_element(job.gaps));
      process.history.processes.set(number);
      describe(number, process);
    }
  }

  Traffic run(std::mt19937_64& random) {
    std::vector<int> turns(size());
    for (int process = 0; process < size(); ++process) turns[process] = process;
    for (bool moved = true; moved;) {
      moved = false;
      std::shuffle(turns.begin(), turns.end(), random);
      for (const int process : turns) {
        while (step(process)) moved = true;
      }
    }
    for (const Process& process : processes_) {
      EXPECT_EQ(process.next, process.steps.size()) << "deadlock";
      EXPECT_TRUE(process.in_flight.empty()) << "an operation was never awaited";
      traffic_.depth = std::max(traffic_.depth, process.history.depth);
      traffic_.heard_from.push_back(process.history.processes);
      traffic_.most_bytes_sent = std::max(traffic_.most_bytes_sent, process.bytes_sent);
    }
    return traffic_;
  }

 private:
  struct Wire {
    std::deque<Recorded*> sends, receives;
  };

  int size() const { return static_cast<int>(job_.hosts.size()); }

  // The remote group comes first among a schedule's peers.
  int process_of(int process, int peer) const {
    return process < job_.first_group ? (peer + job_.first_group) % size() : peer;
  }

  bool step(int number) {
    Process& process = processes_[number];
    if (process.next == process.steps.size()) return false;
    Recorded& step = process.steps[process.next];
    if (step.action == Action::await_receives || step.action == Action::await_all) {
      if (!retire(process, step.action == Action::await_all)) return false;
    } else {
      check_hazards(process, step);
      if (step.action == Action::copy) {
        move(step.read, step.written);
      } else if (step.action == Action::reduce) {
        combine(step.read, step.read_too, step.written);
      } else {
        post(number, step);
      }
    }
    ++process.next;
    return true;
  }

  static bool retire(Process& process, bool sends_too) {
    const auto covered = [&](const Recorded* step) { return sends_too || step->action != Action::send; };
    for (const Recorded* step : process.in_flight) {
      if (covered(step) && !step->done) return false;
    }
    for (const Recorded* step : process.in_flight) {
      if (step->action == Action::send) continue;
      process.history.depth = std::max(process.history.depth, step->history.depth);
      process.history.processes |= step->history.processes;
    }
    std::erase_if(process.in_flight, covered);
    return true;
  }

  static void check_hazards(const Process& process, const Recorded& step) {
    for (const Recorded* other : process.in_flight) {
      if (overlap(step.written, other->read) || overlap(step.written, other->written) ||
          overlap(step.read, other->written) || overlap(step.read_too, other->written)) {
        ADD_FAILURE() << "step " << process.next << " touches a buffer in flight";
      }
    }
    if (step.action == Action::copy && overlap(step.read, step.written)) ADD_FAILURE() << "a copy overlaps itself";
  }

  void post(int number, Recorded& step) {
    Process& process = processes_[number];
    const int other = process_of(number, step.peer);
    process.in_flight.push_back(&step);
    const bool sends = step.action == Action::send;
    Wire& wire = wires_[sends ? std::pair(number, other) : std::pair(other, number)];
    (sends ? wire.sends : wire.receives).push_back(&step);
    if (sends) {
      step.history = {process.history.depth + 1, process.history.processes};
      process.bytes_sent += step.read.bytes;
      if (job_.hosts[number] != job_.hosts.at(other)) ++traffic_.messages_between_hosts;
    }
    if (wire.sends.empty() || wire.receives.empty()) return;
    deliver(*wire.sends.front(), *wire.receives.front());
    wire.sends.pop_front();
    wire.receives.pop_front();
  }

  void deliver(Recorded& send, Recorded& receive) const {
    send.done = receive.done = true;
    receive.history = send.history;
    if (receive.action == Action::receive) return move(send.read, receive.written);
    if (receive.theirs == Side::left) return combine(send.read, receive.read, receive.written);
    combine(receive.read, send.read, receive.written);
  }

  static void move(const Buffer& from, const Buffer& to) {
    ASSERT_EQ(from.bytes, to.bytes);
    if (!from.layout) return to.write(0, from.base, from.bytes);
    const std::unique_ptr<std::byte[]> packed(new std::byte[from.bytes]);
    from.read(0, packed.get(), from.bytes);
    to.write(0, packed.get(), from.bytes);
  }

  void combine(const Buffer& left, const Buffer& right, const Buffer& out) const {
    ASSERT_EQ(left.bytes, right.bytes);
    const std::size_t stride = job_.gaps ? 2 : 1;
    const auto* lefts = reinterpret_cast<const Word*>(left.base);
    const auto* rights = reinterpret_cast<const Word*>(right.base);
    auto* outs = reinterpret_cast<Word*>(out.base);
    for (std::size_t at = 0; at < out.bytes / sizeof(Word) * stride; at += stride) {
      outs[at] = job_.combine(lefts[at], rights[at]);
    }
  }

  const Job& job_;
  std::deque<Process> processes_;
  std::map<std::pair<int, int>, Wire> wires_;
  Traffic traffic_;
};

}  // namespace

Element word_element(bool gaps) {
  constexpr std::ptrdiff_t kWord = sizeof(Word);
  return gaps ? Element{kWord, 2 * kWord, 0, &gapped} : Element{kWord, kWord};
}

Traffic Job::run(std::mt19937_64& random, const std::function<void(int, Schedule&)>& describe) const {
  return Simulation(*this, describe).run(random);
}

}  // namespace belay::mpi::algorithm::test
