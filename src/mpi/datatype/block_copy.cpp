#include "mpi/datatype/block_copy.h"

#include <cstring>

namespace belay::mpi {
namespace {

[[gnu::always_inline]] inline void move_bytes(std::intptr_t to, std::intptr_t from, std::size_t bytes) {
  std::memcpy(reinterpret_cast<void*>(to), reinterpret_cast<const void*>(from), bytes);
}

template <std::size_t kBytes>
struct ExactMove {
  static constexpr std::size_t bytes = kBytes;
  void operator()(std::intptr_t to, std::intptr_t from) const { move_bytes(to, from, kBytes); }
};

// For up to kHead + kTail bytes: the two moves overlap in the middle.
template <std::size_t kHead, std::size_t kTail = kHead>
struct OverlappingMove {
  std::size_t bytes;
  void operator()(std::intptr_t to, std::intptr_t from) const {
    move_bytes(to, from, kHead);
    move_bytes(to + bytes - kTail, from + bytes - kTail, kTail);
  }
};

struct LongMove {
  std::size_t bytes;
  void operator()(std::intptr_t to, std::intptr_t from) const { move_bytes(to, from, bytes); }
};

template <class Loop>
[[gnu::always_inline]] inline void with_move_for(std::size_t bytes, Loop loop) {
  if (bytes == 8) return loop(ExactMove<8>{});
  if (bytes == 4) return loop(ExactMove<4>{});
  if (bytes == 16) return loop(ExactMove<16>{});
  if (bytes > 128) return loop(LongMove{bytes});
  if (bytes > 64) return loop(OverlappingMove<64>{bytes});
  if (bytes > 48) return loop(OverlappingMove<48, 16>{bytes});
  if (bytes > 32) return loop(OverlappingMove<32, 16>{bytes});
  if (bytes > 16) return loop(OverlappingMove<16>{bytes});
  if (bytes > 8) return loop(OverlappingMove<8>{bytes});
  if (bytes > 4) return loop(OverlappingMove<4>{bytes});
  if (bytes > 1) return loop(OverlappingMove<2>{bytes});
  loop(ExactMove<1>{});
}

}  // namespace

void copy_blocks(BlockRow to, BlockRow from, std::size_t count, std::size_t bytes) {
  with_move_for(bytes, [&](auto move) {
#pragma GCC unroll 4
    for (; count != 0; --count, to.first += to.stride, from.first += from.stride) move(to.first, from.first);
  });
}

void gather_blocks(std::intptr_t packed, std::intptr_t base, const std::int32_t* places, std::size_t count,
                   std::size_t bytes) {
  with_move_for(bytes, [=](auto move) {
#pragma GCC unroll 4
    for (std::size_t i = 0; i < count; ++i) move(packed + i * move.bytes, base + places[i]);
  });
}

void scatter_blocks(std::intptr_t packed, std::intptr_t base, const std::int32_t* places, std::size_t count,
                    std::size_t bytes) {
  with_move_for(bytes, [=](auto move) {
#pragma GCC unroll 4
    for (std::size_t i = 0; i < count; ++i) move(base + places[i], packed + i * move.bytes);
  });
}

}  // namespace belay::mpi
