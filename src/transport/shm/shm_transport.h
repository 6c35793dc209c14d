// The built-in transport between the ranks of one host.
//
// They share one segment: a mailbox for each rank, and a ring for each ordered pair. The kernel gives a ring its
// pages when it is first used, and rings shrink as ranks grow in number, so the memory follows the traffic.
//
// Budget: a frame takes no system call, no allocation, no atomic read-modify-write and no fence.
#pragma once

#include <deque>
#include <memory>
#include <span>
#include <vector>

#include "transport/doorbell.h"
#include "transport/shm/ring.h"
#include "transport/shm/ring_filler.h"
#include "transport/shm/shared_copy.h"
#include "transport/transport.h"

namespace belay::transport {

class ShmTransport final : public Transport {
 public:
  static std::size_t segment_bytes(std::size_t ranks);

  // `ranks` are those of this host in ascending order, `segment` is zeroed and mapped by all of them. No frame is sent
  // until all have made their transport. Without `single_copy`, long payloads go through the rings.
  ShmTransport(std::byte* segment, std::span<const int> ranks, int rank, bool single_copy);

  Doorbell& doorbell() { return mailboxes_[self_].doorbell; }

  Limits limits() const override;
  std::byte* reserve(int peer, std::size_t bytes) override;
  void fill(int peer, std::byte* to, const std::byte* from, std::size_t bytes) override;
  void commit(int peer, std::size_t bytes) override;
  std::optional<Ticket> offer(int peer, const std::byte* payload, std::size_t bytes) override;
  void fetch(int peer, Ticket ticket, std::byte* into, std::size_t bytes, void* cookie) override;
  void retire(int peer, Ticket ticket) override;
  bool reaches(int peer) override { return reachable(neighbour(peer)); }
  bool copy(int peer, Way way, std::byte* here, std::uintptr_t there, std::size_t bytes) override {
    return reaches(peer) && copy_with(neighbour(peer).mailbox->pid, way == Way::from_peer, here, there, bytes);
  }
  bool poll(Inlet& inlet) override;

 private:
  struct alignas(2 * arch::kCacheLine) Mailbox {
    Doorbell doorbell;
    std::atomic<std::uint32_t> rings_opened;  // how many of this rank's openers are taken
    // What another rank needs to copy from this one's memory, and to be sure whose it is.
    int pid;
    std::uintptr_t token_address;
    std::uint64_t token;
  };
  struct RingHead {
    alignas(2 * arch::kCacheLine) std::atomic<std::uint64_t> consumed;
    SharedCopy copy;
  };
  struct Geometry;
  struct Fetch {
    std::uintptr_t from;
    std::byte* into;
    std::size_t bytes;
    void* cookie;
  };
  struct Neighbour {
    RingWriter writer;
    RingReader reader;
    Mailbox* mailbox = nullptr;
    RingFiller filler;
    int rank = 0;
    int offers = 0;
    std::optional<bool> reachable;  // by a single copy
    bool copying = false;           // the first of `fetches` is open
    bool in_transfer = false;       // listed in transferring_
    std::unique_ptr<std::deque<Fetch>> fetches;
  };

  Neighbour& neighbour(int peer) { return neighbours_[places_[peer - first_rank_]]; }
  std::size_t place(const Neighbour& neighbour) const { return &neighbour - neighbours_.data(); }
  RingHead& head(std::size_t from, std::size_t to) const;
  std::byte* ring_memory(std::size_t from, std::size_t to) const;
  std::atomic<std::uint32_t>* openers(std::size_t to) const;
  void open_writer(Neighbour& to);
  void open_readers();
  bool reachable(Neighbour& neighbour);
  void list_transfer(Neighbour& neighbour);
  bool advance_transfers(Inlet& inlet);
  bool advance_fetch(Neighbour& from, Inlet& inlet);

  std::byte* segment_;
  Mailbox* mailboxes_;
  std::size_t self_ = 0;
  int first_rank_;
  bool single_copy_;
  std::uint64_t token_ = 0;
  std::vector<std::uint16_t> places_;  // by rank, from first_rank_
  std::vector<Neighbour> neighbours_;  // by place
  std::vector<Neighbour*> senders_;    // those that have opened their ring to this rank
  std::vector<Neighbour*> transferring_;
};

}  // namespace belay::transport
