// The application of the simulation. In each round every rank sends some messages and receives what is sent to it, in
// the ways that timing can affect: wildcards, probes, tests and cancels. All that it sees goes into its state, and its
// state into all that it sends, so any lost or changed event shows in the bytes.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <vector>

#include "channel/endpoint.h"

namespace belay::channel::sim {

// Who sends what to whom. All ranks derive the same plan from the seed.
struct Plan {
  struct Message {
    int round, from, to;
    std::size_t bytes;
    bool synchronous;
    bool background;  // leaves at a moment that timing decides, like a step of a nonblocking collective
  };

  Plan(std::uint64_t seed, int ranks);

  int rounds = 6;
  std::vector<Message> messages;
};

class Program {
 public:
  Program(const Plan& plan, int rank, int ranks)
      : endpoint(rank, ranks, kEarlyBytesLimit),
        plan_(plan),
        rank_(rank),
        sent(plan.messages.size()),
        received(plan.messages.size()) {}

  // Does one thing that does not wait. `chance` stands for timing, and `noise` for what replay cannot repeat.
  void step(std::uint64_t chance, std::uint64_t noise);
  bool finished() const { return round_ == plan_.rounds; }

  Endpoint endpoint;

 private:
  static constexpr std::size_t kEarlyBytesLimit = 2000;  // so that pauses are common

  enum class Way { wait, test, probe, cancel };
  struct Outgoing {
    Send send;
    std::vector<std::uint64_t> words;
    bool started = false;
  };

  void begin_round(std::uint64_t noise);
  void receive_next();
  void post(int source, bool background);
  void absorb(std::uint64_t value) { state_ = (state_ ^ value) * 0x9e3779b97f4a7c15 + 1; }
  template <class Find, class Possible>
  std::optional<std::uint64_t> test(Choice kind, Find&& find, Possible&& possible);

  const Plan& plan_;
  int rank_;
  int round_ = 0;
  bool in_round_ = false;
  std::uint64_t state_ = 0;
  std::vector<std::unique_ptr<Outgoing>> outgoing_;
  std::vector<int> foreground_due_;  // their sources
  std::vector<std::size_t> background_due_;
  Way way_ = Way::wait;
  bool posted_ = false;
  Receive receive_;
  std::array<std::uint64_t, 400> inbox_{};

 public:
  // For each message of the plan, the digests with which this rank sent it and received it, summed.
  std::vector<std::uint64_t> sent;
  std::vector<std::uint64_t> received;
};

}  // namespace belay::channel::sim
