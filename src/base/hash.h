// XXH3, with the widest vector instructions that this CPU has. The values are the same on every CPU. Safe in a signal
// handler, a clone and the restorer.
#pragma once

#include <cstddef>
#include <cstdint>

namespace belay {

struct Hash128 {
  std::uint64_t low;
  std::uint64_t high;
  bool operator==(const Hash128&) const = default;
};

std::uint64_t hash_64(const void* bytes, std::size_t count, std::uint64_t seed = 0);
Hash128 hash_128(const void* bytes, std::size_t count);

// Only if arch::has_wide_vectors().
namespace wide {
std::uint64_t hash_64(const void* bytes, std::size_t count, std::uint64_t seed);
Hash128 hash_128(const void* bytes, std::size_t count);
}  // namespace wide

}  // namespace belay
