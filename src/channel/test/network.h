// A transport that the simulator steers: frames wait in queues of a few places, and arrive when chance says so.
#pragma once

#include <deque>
#include <random>
#include <string>
#include <vector>

#include "channel/frames.h"
#include "channel/test/arena.h"

namespace belay::channel::sim {

class Network {
 public:
  Network(int ranks, std::minstd_rand& random)
      : random_(random),
        limits_{1100 + 1024 * (random() % 2), 2048, 1200 + 1400 * (random() % 2), random() % 2 == 0},
        queues_(ranks * ranks) {
    for (int rank = 0; rank < ranks; ++rank) ports_.emplace_back(*this, rank);
  }

  transport::Transport* port(int rank) { return &ports_[rank]; }
  // A fetch from a rank that is dead fails, or never ends.
  void kill(int rank) { ports_[rank].dead = true; }
  // Moves nothing more, as a backend does once it is given up.
  void revoke() { revoked_ = true; }
  bool carried_message(int from, int to) const { return queue(from, to).carried_message; }

 private:
  struct Queue {
    std::deque<std::string> frames;
    bool carried_message = false;
  };
  struct Fetch {
    int peer;
    const std::byte* from;
    std::byte* into;
    std::size_t bytes;
    void* cookie;
  };

  struct Port final : transport::Transport {
    Port(Network& network, int rank) : network(network), rank(rank) {}

    transport::Limits limits() const override { return network.limits_; }
    std::byte* reserve(int peer, std::size_t bytes) override {
      const Arena::Scope outside(nullptr);
      if (network.revoked_ || network.queue(rank, peer).frames.size() >= 3) return nullptr;
      reserved.assign(bytes, 0);
      return reinterpret_cast<std::byte*>(reserved.data());
    }
    void commit(int peer, std::size_t /*bytes*/) override {
      const Arena::Scope outside(nullptr);
      Queue& queue = network.queue(rank, peer);
      const auto kind = static_cast<FrameKind>(reserved[0]);
      queue.carried_message |= kind == FrameKind::whole || kind == FrameKind::begin;
      queue.frames.push_back(reserved);
    }
    std::optional<transport::Ticket> offer(int /*peer*/, const std::byte* payload, std::size_t /*bytes*/) override {
      if (network.random_() % 4 == 0) return {};
      return transport::Ticket{reinterpret_cast<std::uintptr_t>(payload)};
    }
    void fetch(int peer, transport::Ticket ticket, std::byte* into, std::size_t bytes, void* cookie) override {
      const Arena::Scope outside(nullptr);
      fetches.push_back({peer, reinterpret_cast<const std::byte*>(ticket.first), into, bytes, cookie});
    }
    void retire(int /*peer*/, transport::Ticket /*ticket*/) override {}

    bool poll(transport::Inlet& inlet) override {
      if (network.revoked_) return false;
      if (!fetches.empty() && network.random_() % 2 == 0) {
        const Fetch fetch = fetches.front();
        fetches.pop_front();
        const bool orphaned = network.ports_[fetch.peer].dead;
        const bool succeeded = !orphaned && network.random_() % 8 != 0;
        if (succeeded) std::memcpy(fetch.into, fetch.from, fetch.bytes);
        if (!orphaned || network.random_() % 2 == 0) inlet.on_fetched(fetch.cookie, succeeded);
      }
      for (int from = 0; from < static_cast<int>(network.ports_.size()); ++from) {
        std::deque<std::string>& frames = network.queue(from, rank).frames;
        if (frames.empty() || network.random_() % 3 == 0) continue;
        inlet.on_frame(from, reinterpret_cast<const std::byte*>(frames.front().data()), frames.front().size());
        frames.pop_front();
      }
      return true;
    }

    Network& network;
    int rank;
    bool dead = false;
    std::string reserved;
    std::deque<Fetch> fetches;
  };

  Queue& queue(int from, int to) { return queues_[from * ports_.size() + to]; }
  const Queue& queue(int from, int to) const { return queues_[from * ports_.size() + to]; }

  std::minstd_rand& random_;
  transport::Limits limits_;
  std::vector<Queue> queues_;
  std::deque<Port> ports_;
  bool revoked_ = false;
};

}  // namespace belay::channel::sim
