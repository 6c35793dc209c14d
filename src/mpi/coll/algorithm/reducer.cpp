#include "mpi/coll/algorithm/reducer.h"

#include <algorithm>
#include <cstdlib>

namespace belay::mpi::algorithm {

std::byte* Reducer::room(std::size_t count) {
  if (count == 0) return nullptr;
  const std::ptrdiff_t to_last = static_cast<std::ptrdiff_t>(count - 1) * element.extent;
  // The array's own address is aligned, wherever its first byte lies.
  constexpr auto kAlignment = static_cast<std::ptrdiff_t>(Schedule::kScratchAlignment);
  const std::ptrdiff_t low = (element.true_lower_bound + std::min<std::ptrdiff_t>(to_last, 0)) & -kAlignment;
  // A user's function may assign whole structures, the padding at their end included.
  const std::ptrdiff_t reach = std::max(element.true_extent, std::abs(element.extent));
  const std::ptrdiff_t high = element.true_lower_bound + reach + std::max<std::ptrdiff_t>(to_last, 0);
  return displaced(schedule.scratch(high - low), -low);
}

void Reducer::fold(int peer, Side theirs, const std::byte* own, std::byte* out, std::size_t count) {
  if (count == 0) return;
  if (element.streams) {
    schedule.receive_combined(peer, theirs, own, out, count);
    schedule.await_receives();
    return;
  }
  receive(peer, inbox(count), count);
  schedule.await_receives();
  schedule.reduce(Operands::of(theirs, inbox_, own, out, count));
}

void Reducer::send_and_fold(int to, int from, Side theirs, const std::byte* own, std::byte* out, std::size_t count) {
  if (to != kNobody) send(to, own, count);
  if (element.streams && count != 0 && (to == kNobody || own != out)) {
    schedule.receive_combined(from, theirs, own, out, count);
    schedule.await_all();
    return;
  }
  receive(from, inbox(count), count);
  schedule.await_all();
  schedule.reduce(Operands::of(theirs, inbox_, own, out, count));
}

std::byte* Reducer::inbox(std::size_t count) {
  if (count > inbox_count_) {
    inbox_ = room(count);
    inbox_count_ = count;
  }
  return inbox_;
}

}  // namespace belay::mpi::algorithm
