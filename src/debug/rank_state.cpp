#include "debug/rank_state.h"

#include <fmt/core.h>

#include <algorithm>

namespace belay::debug {

std::vector<int> Communicator::job_ranks() const {
  std::vector<int> ranks(peer_count);
  for (int peer = 0; peer < peer_count; ++peer) ranks[peer] = job_rank(peer);
  return ranks;
}

std::string Communicator::title() const {
  // Handles differ between ranks, and contexts do not.
  return name.empty() ? fmt::format("communicator {:06x} of {}", context >> 40, size) : name;
}

const Communicator* RankState::communicator(std::uint64_t context) const {
  const auto found = std::ranges::lower_bound(communicators, context & ~kTrafficMask, {}, &Communicator::context);
  return found != communicators.end() && found->context == (context & ~kTrafficMask) ? &*found : nullptr;
}

}  // namespace belay::debug
