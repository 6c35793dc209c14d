// The ring of posted receives that frames land in. MPI matches them in the order in which they were posted, so taking
// them in that order keeps each sender's frames in order.
#pragma once

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "transport/backend/frame_counts.h"
#include "transport/backend/mpi_library.h"
#include "transport/backend/slots.h"
#include "transport/backend/wire_format.h"
#include "transport/transport.h"

namespace belay::transport {

class Inbox {
 public:
  // An answer is awaited inside the guest for `tests_for_answer` tests, which sees it sooner than going in and out.
  Inbox(MpiLibrary& library, int ranks, int tests_for_answer)
      : library_(library), tests_for_answer_(tests_for_answer), heads_(ranks), counts_(ranks) {}

  void count_sent(int peer) { ++counts_[peer].sent; }

  // Returns false if memory has run out.
  bool open(const SlotMemory& slots) {
    memory_ = slots.allocate(kSlots);
    stride_ = slots.stride();
    capacity_ = static_cast<int>(slots.message_bytes());
    return memory_ != nullptr;
  }

  bool empty() const { return taken_ == arrived_; }

  // In the guest, once a message has been sent.
  [[gnu::always_inline]] void expect_answer() {
    post_free_slots();
    answer_due_ = true;
  }

  // In the guest.
  [[gnu::always_inline]] void collect() {
    post_free_slots();
    // A frame that ends a wait usually comes alone, and looking for a second one would delay it.
    const unsigned limit = taken_ + (flowing_ ? kSlots : 1);
    if (std::exchange(answer_due_, false) && --answers_to_skip_ < 0) await_answer();
    while (arrived_ != limit && test_next()) {
    }
    flowing_ = false;
  }

  // Hands over one frame, and more for as long as the inlet has places ready. Must not be empty.
  [[gnu::always_inline]] void deliver(Inlet& inlet) {
    do {
      deliver_next(inlet);
      flowing_ = std::exchange(inlet.expects_more, 0) != 0;
    } while (flowing_ && !empty());
  }

 private:
  static constexpr unsigned kSlots = 16;
  static constexpr int kMostSkipped = 64;
  // Leaves room for a head, and aligns the payload of the channel's longest frames.
  static constexpr std::size_t kLead = 36;
  static_assert(kLead >= FrameHead::kBytes && kLead <= SlotMemory::kLeadBytes);

  std::byte* slot(unsigned number) const { return memory_ + number % kSlots * stride_ + kLead; }

  // Only after the next send or at the next poll, so that an answer to a frame does not wait for this.
  [[gnu::always_inline]] void post_free_slots() {
    for (; posted_ != taken_ + kSlots; ++posted_) {
      requests_[posted_ % kSlots] = library_.receive_any(slot(posted_), capacity_);
    }
  }

  [[gnu::always_inline]] bool test_next() {
    const bool arrived = library_.test_receive(requests_[arrived_ % kSlots], arrivals_[arrived_ % kSlots]);
    arrived_ += arrived ? 1 : 0;
    return arrived;
  }

  // The caller may only be testing, so after each failure this is tried less often.
  [[gnu::always_inline]] void await_answer() {
    int tests = tests_for_answer_;
    while (tests != 0 && !test_next()) --tests;
    answers_to_skip_ = last_skipped_ = tests != 0 ? 0 : std::min(2 * last_skipped_ + 1, kMostSkipped);
  }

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
    ++counts_[arrival.source].received;
    inlet.on_frame(arrival.source, frame, end - frame);
    if (batch_read_ == 0) ++taken_;  // only now, since the inlet may send, which posts the free slots
  }

  MpiLibrary& library_;
  const int tests_for_answer_;
  std::byte* memory_ = nullptr;
  std::size_t stride_ = 0;
  int capacity_ = 0;
  unsigned posted_ = 0;
  unsigned arrived_ = 0;
  unsigned taken_ = 0;
  std::size_t batch_read_ = 0;  // of the oldest arrival
  bool flowing_ = false;
  bool answer_due_ = false;
  int answers_to_skip_ = 0;
  int last_skipped_ = 0;
  std::vector<FrameHead> heads_;  // by sender
  FrameCounts counts_;
  std::array<MpiLibrary::Handle, kSlots> requests_{};
  std::array<MpiLibrary::Arrival, kSlots> arrivals_{};
};

}  // namespace belay::transport
