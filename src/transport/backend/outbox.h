// Frames on their way into the library. The first to a peer since the last poll always leaves at once. Those that
// follow it may gather in a batch, which leaves when it is full, with a frame that may not wait, or at the next poll.
#pragma once

#include <vector>

#include "transport/backend/gathering_account.h"
#include "transport/backend/inbox.h"
#include "transport/backend/requests.h"
#include "transport/backend/slots.h"
#include "transport/backend/wire_format.h"

namespace belay::transport {

class Outbox {
 public:
  struct Tuning {
    std::int64_t message_ticks;  // what a message may be taken to cost both ends
    unsigned frames_per_batch;   // the receiver is idle until the first batch comes
  };

  Outbox(MpiLibrary& library, Inbox& inbox, const SlotMemory& slots, int ranks, Tuning tuning)
      : library_(library),
        inbox_(inbox),
        slots_(slots),
        frames_per_batch_(tuning.frames_per_batch),
        account_(tuning.message_ticks),
        peers_(ranks) {}

  // Returns false if memory has run out.
  bool add_slots();

  // As in Transport.
  [[gnu::always_inline]] std::byte* reserve(int rank, std::size_t bytes) {
    Peer& peer = peers_[rank];
    if (peer.batch != nullptr) {
      if (peer.batch_bytes + batched_bytes(bytes) <= slots_.message_bytes()) {
        return peer.batch + peer.batch_bytes + sizeof(BatchedLength);
      }
      send_batch(rank);
    }
    if (peer.held == kMostHeld || (free_.empty() && !add_slots())) return nullptr;
    return free_.back() + sizeof(BatchedLength);
  }
  void commit(int rank, std::size_t bytes);
  void commit_lazily(int rank, std::size_t bytes);
  bool gathers(int rank, std::size_t bytes) const {
    return peers_[rank].round == round_ && 3 * bytes <= slots_.message_bytes() && account_.in_credit();
  }
  bool holds_frames(int rank) const { return peers_[rank].held != 0 || peers_[rank].batch != nullptr; }

  // The three steps of a poll, of which the second is in the guest. The others return whether anything happened.
  bool send_batches() {
    ++round_;
    if (gathering_.empty()) [[likely]]
      return false;
    while (!gathering_.empty()) send_batch(gathering_.back());
    return true;
  }
  void test() { held_.test(); }
  bool take_back_slots() { return held_.any_ended() && take_back_ended(); }

 private:
  // Messages that the library has yet to take. The limit is per peer, so that one which is busy computing does not hold
  // up the frames to the others.
  static constexpr std::uint16_t kMostHeld = 64;

  struct Peer {
    FrameHead head;
    std::uint64_t round = 0;  // of its last frame
    std::byte* batch = nullptr;
    std::uint32_t batch_bytes = 0;
    std::uint32_t place = 0;  // in gathering_
    std::uint16_t batch_frames = 0;
    std::uint16_t held = 0;
  };
  struct Held {
    std::byte* slot;
    int rank;
  };

  void open_batch(int rank);
  void add_to_batch(Peer& peer, std::size_t bytes);
  void send_batch(int rank);
  void send(int rank, int tag, const std::byte* message, std::size_t bytes);
  bool take_back_ended();

  MpiLibrary& library_;
  Inbox& inbox_;
  const SlotMemory slots_;
  const unsigned frames_per_batch_;
  GatheringAccount account_;
  std::uint64_t round_ = 1;
  std::vector<Peer> peers_;
  std::vector<int> gathering_;    // the peers that have a batch
  std::vector<std::byte*> free_;  // slots; the last is the warmest
  Requests<Held> held_{library_};
};

}  // namespace belay::transport
