// Joins this host's PMI server to the daemon's loop, and its allgathers to the rounds of task::Gather.
#pragma once

#include <optional>

#include "runtime/io/loop.h"
#include "runtime/pmi/world.h"
#include "runtime/protocol/crew.h"

namespace belay::runtime {

class BackendWorld {
 public:
  BackendWorld(io::Loop& loop, Hands& hands) : loop_(loop), hands_(hands) {}

  bool is_open() const { return world_.has_value(); }
  void open(pmi::WorldPlan plan, const std::string& host);
  void close();

  pmi::World::Seat seat(int rank) { return world_.value().seat(rank); }
  void gather(Round round, const task::Gather& gather);

 private:
  void contribute();

  io::Loop& loop_;
  Hands& hands_;
  std::optional<pmi::World> world_;
  std::optional<io::Watch> watch_;
  // Either may come first.
  std::optional<Round> round_;
  std::optional<std::string> blob_;
};

}  // namespace belay::runtime
