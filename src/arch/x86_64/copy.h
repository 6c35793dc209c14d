#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

namespace belay::arch {

// memcpy, around a trap. From about 2 KiB glibc copies with `rep movsb`, which AMD's Zen 3 runs 20 times slower when
// the destination lies 1 to 31 bytes past the source within a page. A buffer from malloc and a page of shared memory
// lie just so.
inline void copy_bytes(void* to, const void* from, std::size_t bytes) {
  constexpr std::size_t kVectorCopy = 2048;
  auto* out = static_cast<std::byte*>(to);
  const auto* in = static_cast<const std::byte*>(from);
  const std::uintptr_t lead = reinterpret_cast<std::uintptr_t>(to) - reinterpret_cast<std::uintptr_t>(from);
  if (bytes > kVectorCopy && (lead - 1) % 4096 < 31) [[unlikely]] {
    std::size_t piece = kVectorCopy;
    asm("" : "+r"(piece));  // or the compiler itself would use `rep movs` for the known length
    for (; bytes > kVectorCopy; bytes -= piece, out += piece, in += piece) std::memcpy(out, in, piece);
  }
  std::memcpy(out, in, bytes);
}

}  // namespace belay::arch
