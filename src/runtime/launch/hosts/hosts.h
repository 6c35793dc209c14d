// The hosts of a job, as users name them: a hostfile in Hydra's or Open MPI's syntax, a list on the command line, or
// the Slurm allocation. Everything here throws a Failure that names the line and the fix.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/fields.h"

namespace belay::launch {

inline constexpr int kMostHosts = 1'000'000;
inline constexpr int kMostRanks = 1'000'000;
// When a job starts. A host's shared segment has address space for a ring between every two of its ranks.
inline constexpr int kMostRanksOnHost = 4096;

struct Host {
  std::string name;
  int slots = 1;
  std::string user;  // for ssh; empty for the same one
  int port = 0;      // of its sshd; 0 for the usual one
  BELAY_FIELDS(name, slots, user, port)
  bool operator==(const Host&) const = default;
};

// Lines of `[user@]host[:n] [slots=n] [user=u] [port=p]`. A host that is named again gains the slots. `source` is what
// messages call the text.
std::vector<Host> parse_hostfile(std::string_view text, std::string_view source);

// "a:2,b,node[01-04]:8"
std::vector<Host> parse_host_list(std::string_view list);

// The names that "node[01-03,7],login" stands for.
std::vector<std::string> expand_names(std::string_view pattern);

// The hosts that the options name, either of which may be empty. With both, the list picks from the file. With
// neither, the Slurm allocation, and outside one this host with a slot for each core.
std::vector<Host> choose_hosts(const std::string& hostfile, const std::string& list);

}  // namespace belay::launch
