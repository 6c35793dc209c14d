#include "runtime/protocol/messages.h"

#include <algorithm>

#include "control/codec.h"

namespace belay::runtime {

bool includes(const Ranks& ranks, int rank) {
  return ranks.empty() || std::binary_search(ranks.begin(), ranks.end(), rank);
}

Ranks ranks_of(int daemon, const launch::Placement& placement) {
  Ranks ranks;
  for (int rank = 0; rank < std::ssize(placement); ++rank) {
    if (placement[rank] == daemon) ranks.push_back(rank);
  }
  return ranks;
}

std::vector<int> number_hosts(const launch::Placement& placement) {
  std::map<int, int> numbers;
  std::vector<int> hosts;
  hosts.reserve(placement.size());
  for (const int daemon : placement) hosts.push_back(numbers.try_emplace(daemon, numbers.size()).first->second);
  return hosts;
}

CheckpointId source_of(const Sources& sources, int rank) {
  for (const auto& [checkpoint, ranks] : sources) {
    if (includes(ranks, rank)) return checkpoint;
  }
  return kNoCheckpoint;
}

void Answer::merge(Answer&& other) {
  if (error.empty()) {
    error = std::move(other.error);
    damaged = other.damaged;
  }
  crowded |= other.crowded;
  if (library.empty()) library = std::move(other.library);
  pids.merge(other.pids);
  events.merge(other.events);
  mirrors.merge(other.mirrors);
  fences.merge(other.fences);
  bytes.merge(other.bytes);
  for (auto& set : other.together) together.push_back(std::move(set));
  for (auto& blob : other.blobs) blobs.push_back(std::move(blob));
  input_offset = std::max(input_offset, other.input_offset);
  status = std::max(status, other.status);
}

std::string encode_down(const Down& message) { return control::encode(message); }
std::string encode_up(const Up& message) { return control::encode(message); }
Down decode_down(std::string_view bytes) { return control::decode<Down>(bytes); }
Up decode_up(std::string_view bytes) { return control::decode<Up>(bytes); }

}  // namespace belay::runtime
