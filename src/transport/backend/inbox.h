// The ring of posted receives that frames land in. MPI matches them in the order in which they were posted, so taking
// them in that order keeps each sender's frames in order.
#pragma once

#include <array>
#include <utility>
#include <vector>

#include "transport/backend/mpi_library.h"
#include "transport/backend/slots.h"
#include "transport/backend/wire_format.h"
#include "transport/transport.h"

namespace belay::transport {

class Inbox {
 public:
  Inbox(MpiLibrary& library, int ranks) : library_(library), heads_(ranks) {}

  // Returns false if memory has run out.
  bool open(const SlotMemory& slots) {
    memory_ = slots.allocate(kSlots);
    stride_ = slots.stride();
    capacity_ = static_cast<int>(slots.message_bytes());
    return memory_ != nullptr;
  }

  bool empty() const { return taken_ == arrived_; }

  // In the guest. Slots are posted again only after the next send or at the next poll, so that an answer to a frame
  // does not wait for that.
  [[gnu::always_inline]] void post_free_slots() {
    for (; posted_ != taken_ + kSlots; ++posted_)
      requests_[posted_ % kSlots] = library_.receive_any(slot(posted_), capacity_);
  }

  // In the guest.
  [[gnu::always_inline]] void collect() {
    post_free_slots();
    // A frame that ends a wait usually comes alone, and looking for a second one would delay it.
    const unsigned limit = taken_ + (flowing_ ? kSlots : 1);
    while (arrived_ != limit && library_.test_receive(requests_[arrived_ % kSlots], arrivals_[arrived_ % kSlots])) {
      ++arrived_;
    }
    flowing_ = false;
  }

  // Hands over one frame, and more for as long as the inlet has places ready. Must not be empty.
  [[gnu::always_inline]] void deliver(Inlet& inlet) {
    do {
      deliver_next(inlet);
      flowing_ = std::exchange(inlet.expects_more, false);
    } while (flowing_ && !empty());
  }

 private:
  static constexpr unsigned kSlots = 16;
  // Leaves room for a head, and aligns the payload of the channel's longest frames.
  static constexpr std::size_t kLead = 36;
  static_assert(kLead >= FrameHead::kBytes && kLead <= SlotMemory::kLeadBytes);

  std::byte* slot(unsigned number) const { return memory_ + number % kSlots * stride_ + kLead; }

  [[gnu::always_inline]] void deliver_next(Inlet& inlet) {
    const MpiLibrary::Arrival& arrival = arrivals_[taken_ % kSlots];
    std::byte* frame = slot(taken_);
    const std::byte* end = frame + arrival.bytes;
    if (arrival.tag == kBatchTag) {
      BatchedLength length = 0;
      std::memcpy(&length, frame + batch_read_, sizeof length);
      frame += batch_read_ + sizeof length;
      end = frame + length;
      batch_read_ += batched_bytes(length);
      if (batch_read_ == static_cast<std::size_t>(arrival.bytes)) batch_read_ = 0;
    } else if (arrival.tag != kPlainFrameTag) {
      heads_[arrival.source].expand(arrival.tag, frame);
    }
    inlet.on_frame(arrival.source, frame, end - frame);
    if (batch_read_ == 0) ++taken_;  // only now, since the inlet may send, which posts the free slots
  }

  MpiLibrary& library_;
  std::byte* memory_ = nullptr;
  std::size_t stride_ = 0;
  int capacity_ = 0;
  unsigned posted_ = 0;
  unsigned arrived_ = 0;
  unsigned taken_ = 0;
  std::size_t batch_read_ = 0;  // of the oldest arrival
  bool flowing_ = false;
  std::vector<FrameHead> heads_;  // by sender
  std::array<MpiLibrary::Handle, kSlots> requests_{};
  std::array<MpiLibrary::Arrival, kSlots> arrivals_{};
};

}  // namespace belay::transport
