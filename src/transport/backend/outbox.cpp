#include "transport/backend/outbox.h"

#include <utility>

#include "arch/timing.h"

namespace belay::transport {

bool Outbox::add_slots() {
  constexpr std::size_t kSlotsAtOnce = 64;
  std::byte* memory = slots_.allocate(kSlotsAtOnce);
  if (memory == nullptr) return false;
  for (std::size_t i = 0; i < kSlotsAtOnce; ++i) free_.push_back(memory + i * slots_.stride());
  return true;
}

// The message lies in the last free slot.
[[gnu::always_inline]] inline void Outbox::send(int rank, int tag, const std::byte* message, std::size_t bytes) {
  MpiLibrary::Handle request = 0;
  bool left = false;
  const bool alive = guest::Guest::call([&] {
    request = library_.send(message, static_cast<int>(bytes), rank, tag);
    left = library_.test(request);
    inbox_.expect_answer();  // while the message is on its way, which leaving the guest would wait for
  });
  if (left || !alive) [[likely]]
    return;
  ++peers_[rank].held;
  held_.add(request, {free_.back(), rank});
  free_.pop_back();
}

void Outbox::commit(int rank, std::size_t bytes) {
  Peer& peer = peers_[rank];
  if (peer.batch != nullptr) [[unlikely]] {
    add_to_batch(peer, bytes);
    return send_batch(rank);
  }
  std::byte* message = free_.back() + sizeof(BatchedLength);
  const std::byte* const end = message + bytes;
  const int tag = FrameHead::suits(bytes) ? peer.head.squeeze(message) : kPlainFrameTag;
  send(rank, tag, message, end - message);
  if (std::exchange(peer.round, round_) == round_) account_.forgo();
}

void Outbox::commit_lazily(int rank, std::size_t bytes) {
  if (!gathers(rank, bytes)) return commit(rank, bytes);
  Peer& peer = peers_[rank];
  if (peer.batch == nullptr) open_batch(rank);
  add_to_batch(peer, bytes);
  if (peer.batch_frames == frames_per_batch_) send_batch(rank);
}

void Outbox::open_batch(int rank) {
  if (gathering_.empty()) account_.begin(arch::ticks());
  Peer& peer = peers_[rank];
  peer.batch = free_.back();
  free_.pop_back();
  peer.place = gathering_.size();
  gathering_.push_back(rank);
}

void Outbox::add_to_batch(Peer& peer, std::size_t bytes) {
  const auto length = static_cast<BatchedLength>(bytes);
  std::memcpy(peer.batch + peer.batch_bytes, &length, sizeof length);
  peer.batch_bytes += batched_bytes(bytes);
  if (peer.batch_frames++ != 0) account_.share();
}

void Outbox::send_batch(int rank) {
  Peer& peer = peers_[rank];
  peers_[gathering_.back()].place = peer.place;
  gathering_[peer.place] = gathering_.back();
  gathering_.pop_back();
  if (gathering_.empty()) account_.end(arch::ticks());
  free_.push_back(std::exchange(peer.batch, nullptr));
  peer.batch_frames = 0;
  send(rank, kBatchTag, free_.back(), std::exchange(peer.batch_bytes, 0));
}

bool Outbox::take_back_ended() {
  for (const Held message : held_.take_ended()) {
    free_.push_back(message.slot);
    --peers_[message.rank].held;
  }
  return true;
}

}  // namespace belay::transport
