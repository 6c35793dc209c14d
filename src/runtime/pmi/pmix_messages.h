// What a World and its PMIx server, belay-pmix, say to each other: frames on the server's standard input, a socket.
//
//   PmixPlan > PmixSeats; then any number of times a fence's data > the data of all hosts, joined
//
// The server ends when the socket closes.
#pragma once

#include <string>
#include <vector>

#include "base/fields.h"

namespace belay::runtime::pmi {

struct PmixPlan {
  std::string name;
  std::vector<std::vector<int>> ranks;  // of each host
  int host = 0;                         // as an index of that
  std::string scratch;
  BELAY_FIELDS(name, ranks, host, scratch)
};

struct PmixSeats {
  std::string error;
  std::vector<std::vector<std::string>> environments;  // to add, for each rank of this host
  BELAY_FIELDS(error, environments)
};

}  // namespace belay::runtime::pmi
