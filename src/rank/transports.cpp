#include "rank/transports.h"

#include <cstdlib>

#include "base/error.h"

namespace belay::rank {

std::vector<int> neighbours(std::span<const int> hosts, int rank) {
  std::vector<int> ranks;
  for (int other = 0; other < std::ssize(hosts); ++other) {
    if (hosts[other] == hosts[rank]) ranks.push_back(other);
  }
  return ranks;
}

Transports::Transports(const control::Attach& attach, Fd pmi, int rank, const Daemon& daemon) {
  const int size = static_cast<int>(attach.hosts.size());
  const std::vector<int> on_host = neighbours(attach.hosts, rank);
  ranks_on_host_ = static_cast<int>(on_host.size());

  if (attach.shared_memory && ranks_on_host_ > 1) {
    segment_ = Mapping(daemon.share_memory(fmt::format("rings-{}", attach.epoch),
                                           transport::ShmTransport::segment_bytes(ranks_on_host_), ranks_on_host_));
    shared_memory_.emplace(segment_.data(), on_host, rank, !std::getenv("BELAY_NO_SINGLE_COPY"));
  }
  const control::Backend& backend = attach.backend;
  if (!backend.library.empty()) {
    backend_ = transport::boot_backend({.library = backend.library,
                                        .stub = backend.stub,
                                        .environment = backend.environment,
                                        .litter_folder = backend.litter_folder,
                                        .switch_by_system_call = backend.switch_by_system_call,
                                        .pmi = std::move(pmi),
                                        .rank = rank,
                                        .size = size,
                                        .spans_hosts = ranks_on_host_ < size,
                                        .interrupt = daemon.fd()});
  }
}

void Transports::exclude(std::vector<snapshot::Range>& memory) const {
  if (segment_) memory.push_back(segment_.range());
}

}  // namespace belay::rank
