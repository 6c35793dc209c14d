#include "rank/regions.h"

#include <algorithm>
#include <cstring>
#include <set>

#include "arch/cpu.h"
#include "base/error.h"
#include "rank/mapping.h"

namespace belay::rank {
namespace {

bool on_this_host(std::span<const int> ranks) {
  const auto& hosts = mpi::process.hosts;
  return std::ranges::all_of(ranks, [&](int rank) { return hosts[rank] == hosts[mpi::process.rank]; });
}

}  // namespace

class Regions::Region final : public mpi::SharedRegion, public Link {
 public:
  Region(const Daemon& daemon, const std::string& key, std::size_t bytes, std::span<const int> members,
         std::size_t own_offset, std::size_t own_bytes)
      : key("region-" + key), bytes(std::max<std::size_t>(bytes, 1)), members(members.begin(), members.end()) {
    // A job of one rank may have no daemon, and has nobody to share with.
    if (members.size() == 1) {
      alone = std::make_unique<std::byte[]>(this->bytes + arch::kPageSize);
      data_ = alone.get() + -reinterpret_cast<std::uintptr_t>(alone.get()) % arch::kPageSize;
      return;
    }
    mapping = Mapping(memory(daemon));
    data_ = mapping.data();
    own = {data_ + own_offset, own_bytes};
  }
  ~Region() override {
    if (linked()) unlink();
  }

  Fd memory(const Daemon& daemon) const { return daemon.share_memory(key, bytes, static_cast<int>(members.size())); }

  std::string key;
  std::size_t bytes;
  std::vector<int> members;
  Mapping mapping;
  std::span<std::byte> own;
  std::vector<std::byte> saved;
  std::unique_ptr<std::byte[]> alone;
};

std::unique_ptr<mpi::SharedRegion> Regions::map(const std::string& key, std::size_t bytes, std::span<const int> members,
                                                std::size_t own_offset, std::size_t own_bytes) {
  if (!on_this_host(members)) return nullptr;
  auto region = std::make_unique<Region>(daemon_, key, bytes, members, own_offset, own_bytes);
  if (region->mapping) regions_.push_back(*region);
  return region;
}

void Regions::save(std::vector<snapshot::Range>& excluded) {
  for (Region& region : regions_) {
    region.saved.assign(region.own.begin(), region.own.end());
    excluded.push_back(region.mapping.range());
  }
}

void Regions::restore() {
  for (Region& region : regions_) {
    if (!on_this_host(region.members)) {
      fail("it shares the memory of an MPI window with ranks {} to {}; restart with all of those on one host",
           std::ranges::min(region.members), std::ranges::max(region.members));
    }
    region.mapping.replace(region.memory(daemon_));
    std::ranges::copy(region.saved, region.own.begin());
  }
  drop_saved();
}

void Regions::drop_saved() {
  for (Region& region : regions_) region.saved = std::vector<std::byte>();
}

// The first member names them all. The others name it, since it may not have mapped the region yet.
std::vector<std::vector<int>> Regions::together() const {
  std::set<std::vector<int>> sets;
  for (const Region& region : regions_) {
    const int first = region.members.front();
    sets.insert(first == mpi::process.rank ? region.members : std::vector{mpi::process.rank, first});
  }
  return {sets.begin(), sets.end()};
}

}  // namespace belay::rank
