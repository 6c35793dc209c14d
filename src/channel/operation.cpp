#include "channel/operation.h"

#include <algorithm>
#include <array>

#include "arch/stream.h"

namespace belay::channel {

void Buffer::stream(std::size_t offset, std::byte* out, std::size_t count) const {
  if (!layout) return arch::stream_bytes(out, base + offset, count);
  // Only whole lines can be streamed, so pieces are first packed where the first-level cache keeps them.
  alignas(arch::kCacheLine) std::array<std::byte, 2048> packed;
  const std::size_t head = -reinterpret_cast<std::uintptr_t>(out) % arch::kCacheLine;
  const std::size_t tail = head + (count - head) / arch::kCacheLine * arch::kCacheLine;
  read(offset + tail, out + tail, count - tail);
  for (std::size_t at = head; at < tail; at += packed.size()) {
    const std::size_t bytes = std::min(packed.size(), tail - at);
    read(offset + at, packed.data(), bytes);
    arch::stream_lines(out + at, packed.data(), bytes);
  }
  arch::end_streaming();
  read(offset, out, head);
}

}  // namespace belay::channel
