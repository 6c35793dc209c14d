// Turns a child of the daemon into a rank.
#pragma once

#include <sys/types.h>

#include <array>
#include <string>
#include <vector>

namespace belay::runtime {

// Where the restorer finds the descriptor for its complaint.
inline constexpr int kReportFd = 3;

struct RankCommand {
  std::string path;
  std::vector<std::string> arguments;
  std::vector<std::string> environment;
  std::string directory;
  std::vector<int> cpus;
  bool restoring = false;  // keeps kReportFd open across the exec
  bool shielded = false;   // from SIGTERM
  bool reads_input = false;
  bool held = false;  // stopped before its first instruction
};

// Lifts this process's limit on descriptors, of which each rank takes several. Ranks get the limit that it had.
void raise_descriptor_limit();

// The child has a process group of its own, dies with this process, and gets `descriptors` as 0 to 3 and no others. If
// the exec fails it writes the cause to the last of them and exits with 127.
pid_t spawn_rank(const RankCommand& command, const std::array<int, 4>& descriptors);

}  // namespace belay::runtime
