#include "base/hash.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "arch/vectors.h"

namespace belay {

std::uint64_t hash_64(const void* bytes, std::size_t count, std::uint64_t seed) {
  if (count > XXH3_MIDSIZE_MAX && arch::has_wide_vectors()) return wide::hash_64(bytes, count, seed);
  return XXH3_64bits_withSeed(bytes, count, seed);
}

Hash128 hash_128(const void* bytes, std::size_t count) {
  if (arch::has_wide_vectors()) return wide::hash_128(bytes, count);
  const XXH128_hash_t hash = XXH3_128bits(bytes, count);
  return {hash.low64, hash.high64};
}

}  // namespace belay
