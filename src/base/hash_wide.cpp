// Compiled for wide vectors. xxHash's own choice at run time is not in its static library.
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/hash.h"

namespace belay::wide {

std::uint64_t hash_64(const void* bytes, std::size_t count, std::uint64_t seed) {
  return XXH3_64bits_withSeed(bytes, count, seed);
}

Hash128 hash_128(const void* bytes, std::size_t count) {
  const XXH128_hash_t hash = XXH3_128bits(bytes, count);
  return {hash.low64, hash.high64};
}

}  // namespace belay::wide
