#include "rank/regions.h"

#include <sys/mman.h>
#include <sys/sysinfo.h>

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

bool nothing_is_swapped() {
  struct sysinfo facts {};
  return sysinfo(&facts) == 0 && facts.freeswap == facts.totalswap;
}

// The parts of shared memory that any process has touched. Reading the rest would make the kernel allocate it. A page
// that was swapped out looks untouched, so while there are any such, all of it counts.
std::vector<std::span<std::byte>> touched_parts(std::span<std::byte> memory) {
  const std::size_t lead = reinterpret_cast<std::uintptr_t>(memory.data()) % arch::kPageSize;
  std::vector<unsigned char> present((lead + memory.size() + arch::kPageSize - 1) / arch::kPageSize);
  const bool known = nothing_is_swapped() && mincore(memory.data() - lead, lead + memory.size(), present.data()) == 0;
  if (!known || !nothing_is_swapped()) return {memory};

  const auto is_present = [](unsigned char flags) { return (flags & 1) != 0; };
  const auto address = [&](auto page) {
    return memory.data() + std::clamp((page - present.begin()) * arch::kPageSize, lead, lead + memory.size()) - lead;
  };
  std::vector<std::span<std::byte>> parts;
  for (auto page = present.begin(); (page = std::find_if(page, present.end(), is_present)) != present.end();) {
    const auto first = std::exchange(page, std::find_if_not(page, present.end(), is_present));
    parts.emplace_back(address(first), address(page));
  }
  return parts;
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
  std::vector<std::span<std::byte>> saved_parts;  // of `own`
  std::vector<std::byte> saved;                   // their contents, end to end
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
    region.saved_parts = touched_parts(region.own);
    std::size_t bytes = 0;
    for (const auto part : region.saved_parts) bytes += part.size();
    region.saved.clear();
    region.saved.reserve(bytes);
    for (const auto part : region.saved_parts) region.saved.insert(region.saved.end(), part.begin(), part.end());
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
    const std::byte* next = region.saved.data();
    for (const auto part : region.saved_parts) next = std::ranges::copy_n(next, std::ssize(part), part.begin()).in;
  }
  drop_saved();
}

void Regions::drop_saved() {
  for (Region& region : regions_) {
    region.saved = std::vector<std::byte>();
    region.saved_parts = std::vector<std::span<std::byte>>();
  }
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
