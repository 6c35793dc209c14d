// The memory that this rank shares with others for MPI windows. Each rank saves its own part of a region as private
// memory; after a restore the members map a new region at their old addresses, and each puts its part back.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "base/list.h"
#include "mpi/core/process.h"
#include "rank/daemon.h"
#include "snapshot/snapshot.h"

namespace belay::rank {

class Regions {
 public:
  explicit Regions(const Daemon& daemon) : daemon_(daemon) {}

  std::unique_ptr<mpi::SharedRegion> map(const std::string& key, std::size_t bytes, std::span<const int> members,
                                         std::size_t own_offset, std::size_t own_bytes);

  // Only while the threads of all members are parked.
  void save(std::vector<snapshot::Range>& excluded);
  void restore();
  void drop_saved();
  // Sets of ranks that must restart on one host.
  std::vector<std::vector<int>> together() const;

 private:
  class Region;

  const Daemon& daemon_;
  List<Region> regions_;
};

}  // namespace belay::rank
