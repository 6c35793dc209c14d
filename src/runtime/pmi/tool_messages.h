// What the launcher and its server for PMIx tools, belay-pmix-tools, say to each other: frames on the server's standard
// input, a socket.
//
//   to the server     Plan, then News at any time
//   to the launcher   Opened, then a Release whenever a tool asks for one
//
// When the socket closes, the server removes the plan's folder and ends.
#pragma once

#include <string>
#include <variant>
#include <vector>

#include "base/fields.h"

namespace belay::runtime::pmi::tool {

struct Plan {
  std::string folder;  // private, for the rendezvous files
  int launcher = 0;    // its pid
  BELAY_FIELDS(folder, launcher)
};

struct Opened {
  std::string error;
  std::string rendezvous;
  BELAY_FIELDS(error, rendezvous)
};

struct Process {
  std::string host;
  std::string executable;
  int pid = 0;
  bool local = false;  // on the launcher's host
  BELAY_FIELDS(host, executable, pid, local)
};

struct Table {
  std::vector<Process> ranks;
  BELAY_FIELDS(ranks)
};

struct Held {
  int rank = 0;  // negative for all
  std::string breakpoint;
  BELAY_FIELDS(rank, breakpoint)
};

struct Release {
  std::vector<int> ranks;  // in order; empty for all
  BELAY_FIELDS(ranks)
};

using News = std::variant<Table, Held, Release>;

}  // namespace belay::runtime::pmi::tool
