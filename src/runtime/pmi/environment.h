// The environment in which an MPI library boots as the backend.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/pmi/library.h"

namespace belay::runtime::pmi {

// Entries are NAME=VALUE.
using Environment = std::vector<std::string>;

std::optional<std::string> value_of(const Environment& environment, std::string_view name);
void set_entry(Environment& environment, const std::string& entry);

struct Site {
  bool one_host = false;    // the job has no other
  bool has_fabric = false;  // this host has a network that is not reached through sockets
  std::string scratch;      // a folder in shared memory that goes with the world
};

bool host_has_fabric();

// Drops what another launcher left there, enforces the settings that correctness needs, and adds those for a quick
// start that the user has not made.
Environment backend_environment(Environment job, const Library& library, const Site& site);

}  // namespace belay::runtime::pmi
