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

#include "transport/shm/crowd.h"
#include "transport/shm/distance.h"
#include "transport/shm/lane.h"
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
  bool is_far(int peer) override;
  Lane* lane(int peer) override;
  void commit(int peer, std::size_t bytes) override;
  std::optional<Ticket> offer(int peer, const std::byte* payload, std::size_t bytes) override;
  void fetch(int peer, Ticket ticket, std::byte* into, std::size_t bytes, void* cookie) override;
  void retire(int peer, Ticket ticket) override;
  bool reaches(int peer) override { return reachable(neighbour(peer)); }
  bool copy(int peer, Way way, std::byte* here, std::uintptr_t there, std::size_t bytes) override;
  bool poll(Inlet& inlet) override;
  bool core_is_wanted() override { return crowd_.core_is_wanted(); }

 private:
  struct RingHead {
    RingProgress progress;
    SharedCopy copy;
  };
  // The segment: mailboxes; for each rank the places of those that opened a ring to it; ring heads; rings,
  // each with its slack and its echo.
  struct Geometry {
    explicit Geometry(std::size_t ranks);
    std::size_t ring, fragment, longest_fragment, ring_stride;
    std::size_t openers, heads, rings, end;
  };
  struct Fetch {
    std::uintptr_t from;
    std::byte* into;
    std::size_t bytes;
    void* cookie;
  };
  struct Neighbour {
    RingReader reader;
    Echo* echo = nullptr;  // of that reader
    std::uint64_t left_alone_until = 0;
    std::uint64_t written_at_last_run = 0;
    Lane lane;
    Mailbox* mailbox = nullptr;
    Distance distance;
    int rank = 0;
    std::optional<bool> reachable;  // by a single copy
    bool in_transfer = false;       // listed in transferring_

    int offers = 0;
    std::uint64_t full_since = 0;  // its ring has had no room for a chunk

    std::unique_ptr<std::deque<Fetch>> fetches;
    bool copying = false;  // the first of them is open
    std::size_t copied_by_ring = 0;
    std::uint64_t silent_since = 0;  // no chunk has come
  };

  Neighbour& neighbour(int peer) { return neighbours_[places_[peer - first_rank_]]; }
  std::size_t place(const Neighbour& neighbour) const { return &neighbour - neighbours_.data(); }
  RingHead& head(std::size_t from, std::size_t to) const;
  std::byte* ring_memory(std::size_t from, std::size_t to) const;
  Echo& echo(std::size_t from, std::size_t to) const;
  std::atomic<std::uint32_t>* openers(std::size_t to) const;
  void open_writer(Neighbour& to);
  void open_readers();
  void take_frame(Neighbour& from, RingReader::Frame frame, Inlet& inlet);
  static bool is_left_alone(Neighbour& from);
  void take_run(Neighbour& from, std::size_t stride, Inlet& inlet);

  // shm_transfers.cpp
  bool reachable(Neighbour& neighbour);
  void list_transfer(Neighbour& neighbour);
  bool advance_transfers(Inlet& inlet);
  bool advance_fetch(Neighbour& from, Inlet& inlet);
  bool has_waited_enough(std::uint64_t& since) const;
  bool advance_offer(Neighbour& to);
  static void take_chunk(Neighbour& from, const RingReader::Frame& frame);

  Geometry geometry_;
  std::byte* segment_;
  Mailbox* mailboxes_;
  std::size_t self_;
  Crowd crowd_;
  // The next frame is likely to come from where the last did, and to be as long.
  const RingReader* last_reader_ = nullptr;
  std::size_t expected_bytes_ = 0;
  int first_rank_;
  bool single_copy_;
  std::uint64_t token_ = 0;
  std::vector<std::uint16_t> places_;  // by rank, from first_rank_
  std::vector<Neighbour> neighbours_;  // by place
  std::vector<Neighbour*> senders_;    // those that have opened their ring to this rank
  std::vector<Neighbour*> transferring_;
};

}  // namespace belay::transport
