// The language in which collective algorithms are written.
//
// An algorithm is straight-line code that tells a Schedule what this rank sends, receives and computes. It never looks
// at the data, so the same code serves a blocking call, whose schedule performs each step as it is told, and a
// nonblocking or persistent one, whose schedule records the steps for later. The unit tests record the steps of every
// rank and play them against each other.
//
// Messages between two ranks match in the order in which they are named. A buffer belongs to its send or receive until
// an await that covers it.
#pragma once

#include <cstddef>
#include <cstdint>

#include "channel/operation.h"

namespace belay::mpi::algorithm {

using channel::Buffer;

// Which operand of a reduction something is.
enum class Side : std::uint8_t { left, right };

// Three arrays of the call's reduction elements. `out` may be one of the other two.
struct Operands {
  const std::byte* left;
  const std::byte* right;
  std::byte* out;
  std::size_t count;

  static Operands of(Side side, const std::byte* theirs, const std::byte* own, std::byte* out, std::size_t count) {
    return side == Side::left ? Operands{theirs, own, out, count} : Operands{own, theirs, out, count};
  }
};

class Schedule {
 public:
  // Both ends know when a buffer is empty, so it needs no message.
  void send(int peer, const Buffer& buffer) {
    if (buffer.bytes != 0) start_send(peer, buffer);
  }
  void receive(int peer, const Buffer& buffer) {
    if (buffer.bytes != 0) start_receive(peer, buffer);
  }
  // A message that only says that its sender got this far.
  void signal(int peer) { start_send(peer, {}); }
  void expect_signal(int peer) { start_receive(peer, {}); }

  // For a Reduction that streams: a receive whose elements are combined with `own` as they arrive, into `out`.
  virtual void receive_combined(int peer, Side theirs, const std::byte* own, std::byte* out, std::size_t count) = 0;

  virtual void await_receives() = 0;
  virtual void await_all() = 0;

  // Copying a buffer to itself, as MPI_IN_PLACE leads to, does nothing.
  void copy(const Buffer& from, const Buffer& to) {
    if (from.bytes != 0 && (from.base != to.base || from.layout != to.layout)) copy_now(from, to);
  }
  // out = left (op) right. A user's operation is quickest when `out` is `right`.
  virtual void reduce(const Operands& operands) = 0;

  // Memory that lasts as long as the schedule, aligned to kScratchAlignment.
  static constexpr std::size_t kScratchAlignment = 64;
  virtual std::byte* scratch(std::size_t bytes) = 0;
  Buffer scratch_buffer(std::size_t bytes) { return {scratch(bytes), bytes}; }
  template <class T>
  T* scratch_array(std::size_t count) {
    return reinterpret_cast<T*>(scratch(count * sizeof(T)));
  }

 protected:
  ~Schedule() = default;

  virtual void start_send(int peer, const Buffer& buffer) = 0;
  virtual void start_receive(int peer, const Buffer& buffer) = 0;
  virtual void copy_now(const Buffer& from, const Buffer& to) = 0;
};

}  // namespace belay::mpi::algorithm
