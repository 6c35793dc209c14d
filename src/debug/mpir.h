// The launcher's side of the MPIR Process Acquisition Interface: the variables that a debugger reads and writes.
#pragma once

#include <string>
#include <vector>

namespace belay::debug::mpir {

struct Process {
  std::string host;
  std::string executable;
  int pid = 0;

  bool operator==(const Process&) const = default;
};

// In the order of the ranks.
void set_table(const std::vector<Process>& processes);
void set_attach_fifo(const std::string& path);

bool being_debugged();
// The command line that the tool wants run on every host; empty for none.
std::vector<std::string> tool_daemon();
// Returns when the tool has read the table and lets the launcher go on.
void announce_spawned();

}  // namespace belay::debug::mpir
