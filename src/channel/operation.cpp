#include "channel/operation.h"

#include <algorithm>
#include <array>

#include "arch/stream.h"

namespace belay::channel {

void Buffer::stream(std::size_t offset, std::byte* out, std::size_t count) const {
  if (!layout) return arch::stream_bytes(out, base + offset, count);
  // Only whole lines can be streamed, so pieces are first packed where the first-level cache keeps them.
  alignas(arch::kCacheLine) std::array<std::byte, 2048> packed;
  const auto [first, end] = arch::WholeLines(out, count);
  read(offset + end, out + end, count - end);
  for (std::size_t at = first; at < end; at += packed.size()) {
    const std::size_t bytes = std::min(packed.size(), end - at);
    read(offset + at, packed.data(), bytes);
    arch::stream_lines(out + at, packed.data(), bytes);
  }
  arch::end_streaming();
  read(offset, out, first);
}

}  // namespace belay::channel
