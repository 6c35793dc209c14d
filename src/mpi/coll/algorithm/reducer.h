// A schedule's steps in terms of one reduction's elements. It hides whether messages can be combined as they arrive.
#pragma once

#include <cstddef>

#include "mpi/coll/algorithm/blocks.h"
#include "mpi/coll/algorithm/schedule.h"

namespace belay::mpi::algorithm {

class Reducer {
 public:
  static constexpr int kNobody = -1;

  Reducer(Schedule& schedule, const Reduction& element) : schedule(schedule), element(element) {}

  void send(int peer, const std::byte* array, std::size_t count) { schedule.send(peer, element.buffer(array, count)); }
  void receive(int peer, std::byte* array, std::size_t count) { schedule.receive(peer, element.buffer(array, count)); }
  void copy(const std::byte* from, std::byte* to, std::size_t count) {
    schedule.copy(element.buffer(from, count), element.buffer(to, count));
  }

  // A scratch array.
  std::byte* room(std::size_t count);

  // Combines the peer's message with `own` into `out`, which may be `own`. Awaits all receives.
  void fold(int peer, Side theirs, const std::byte* own, std::byte* out, std::size_t count);
  // Sends `own` to one peer and folds another's message into it. `to` may be kNobody. Awaits everything.
  void send_and_fold(int to, int from, Side theirs, const std::byte* own, std::byte* out, std::size_t count);

  // Where an operand from a later rank goes: on the right, unless the operation lets it take the cheaper side.
  Side later_side() const { return element.commutative ? Side::left : Side::right; }

  Schedule& schedule;
  const Reduction& element;

 private:
  std::byte* inbox(std::size_t count);

  std::byte* inbox_ = nullptr;
  std::size_t inbox_count_ = 0;
};

}  // namespace belay::mpi::algorithm
