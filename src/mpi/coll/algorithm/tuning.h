// Where one algorithm gives way to another. These limits fix the order of floating-point sums, so they are constants
// and depend on nothing that a restart can change.
#pragma once

#include <cstddef>

#include "mpi/coll/algorithm/team.h"

namespace belay::mpi::algorithm::tuning {

inline constexpr std::size_t kKiB = 1024;

// Up to here a message costs its latency rather than its length.
inline constexpr std::size_t kShortBytes = 2 * kKiB;
// A gather, scatter or allgather goes through other ranks while it moves no more than this in all.
inline constexpr std::size_t kForwardedBytes = 256 * kKiB;
// An all-to-all that goes through other ranks sends each block several times, which pays only for tiny ones.
inline constexpr std::size_t kForwardedBlockBytes = 256;
// How many peers an all-to-all addresses at once, and how much it sets aside for that when in place.
inline constexpr int kWindowPeers = 32;
inline constexpr std::size_t kWindowBytes = 1024 * kKiB;

// A short message costs its sender a fraction of its latency, so trees for them are wide.
inline unsigned tree_radix(const Team& team, std::size_t bytes) {
  if (team.crowded) return 32;
  if (bytes > kShortBytes) return 2;
  return team.one_host ? 8 : 4;
}

// Whether it is quicker for everyone to send a short message to everyone than to take several rounds.
inline constexpr int kMostForAllPairs = 4;
inline bool all_pairs(const Team& team) { return team.size <= (team.one_host ? kMostForAllPairs : 2); }

// Whether one rank can serve all the others itself at less cost than a tree's extra hops.
inline bool star(const Team& team) { return team.size <= (team.one_host ? 32 : 8); }

// Whether to cut a broadcast into a block for each rank, so that no link carries the whole more than twice.
inline bool split_broadcast(const Team& team, std::size_t bytes) {
  return !team.crowded && team.size > (team.one_host ? 4 : 2) && bytes >= 128 * kKiB + team.size * kKiB;
}

// Whether each rank should reduce one block rather than some or all of them the whole.
inline bool split_reduction(const Team& team, std::size_t bytes) {
  if (team.crowded && team.size > 2) return bytes >= 16 * kKiB * team.size;
  return bytes >= (team.size == 2 ? 64 : 16) * kKiB;
}

}  // namespace belay::mpi::algorithm::tuning
