// What the user asked for. A Job is sent to every daemon and stored in every manifest, so its structs only ever gain
// members at their end.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/fields.h"
#include "runtime/launch/hosts/hosts.h"
#include "runtime/launch/method.h"

namespace belay::runtime {

// The exit status of a job that stopped at a checkpoint: EX_TEMPFAIL.
inline constexpr int kStoppedStatus = 75;

using launch::kMostRanks;

struct Program {
  std::vector<std::string> arguments;    // the first is the program, as typed
  int ranks = 0;                         // 0 for one in each slot that the other programs leave
  std::vector<std::string> environment;  // as NAME=VALUE, on top of the job's
  std::string directory;                 // empty for the job's
  BELAY_FIELDS(arguments, ranks, environment, directory)
};

// kAuto is `kJob` once a checkpoint exists.
enum class Recovery : std::uint8_t { kAuto, kOff, kJob, kNode, kRank };

// kAuto gives each rank an equal share of the cores, if there are enough.
enum class Binding : std::uint8_t { kAuto, kNone, kHardwareThread, kCore, kNuma, kSocket };

// Where the ranks stop until they are released. Restored ranks stop where they were saved.
enum class Hold : std::uint8_t { kNone, kExec, kInit };

inline constexpr std::int64_t kAutomaticInterval = -1;
inline constexpr int kNoRank = -1;

// `belay restart` keeps these unless it is given new ones. Times are in milliseconds, and 0 means never.
struct Options {
  std::string mpi = "auto";
  bool shm = false;
  int keep = 2;
  std::int64_t every_ms = 0;                   // or kAutomaticInterval
  std::int64_t host_mtbf_ms = 31'536'000'000;  // a year; with the cost of a checkpoint it gives the automatic interval
  std::int64_t stop_after_ms = 0;
  std::int64_t timeout_ms = 0;  // ends the job, with no checkpoint
  Recovery recovery = Recovery::kAuto;
  std::int64_t host_timeout_ms = 10'000;  // a host that is silent for so long is lost
  std::string hostfile;
  std::string hosts;
  int per_host = 0;  // stands in for every host's slots
  launch::Method method;
  Binding binding = Binding::kAuto;
  bool tag_output = false;
  int input_rank = 0;  // or kNoRank
  std::string local_folder;
  std::vector<std::string> exclude;  // paths that do not roll back
  std::uint64_t log_limit = 0;       // of each rank's sender log, in bytes; 0 to follow the rank's memory
  bool criu = false;                 // saves the ranks in place of the built-in checkpointer
  Hold hold = Hold::kNone;           // not kept by a restart
  unsigned debug_on = 0;             // control::DebugEvents
  bool hold_all = false;
  std::int64_t hold_limit_ms = 1'800'000;
  std::string notify;
  bool pmix_tools = false;  // not kept by a restart
  std::string debugger;     // nor is this
  BELAY_FIELDS(mpi, shm, keep, every_ms, host_mtbf_ms, stop_after_ms, timeout_ms, recovery, host_timeout_ms, hostfile,
               hosts, per_host, method, binding, tag_output, input_rank, local_folder, exclude, log_limit, criu, hold,
               debug_on, hold_all, hold_limit_ms, notify, pmix_tools, debugger)
};

struct Job {
  std::vector<Program> programs;         // their ranks are numbered in this order
  std::vector<std::string> environment;  // whole, as NAME=VALUE
  std::string directory;                 // absolute
  Options options;
  BELAY_FIELDS(programs, environment, directory, options)

  // With this process's environment and working directory, and no program yet.
  static Job here();

  int ranks() const;
  // The index of the program that `rank` runs.
  int program_of(int rank) const;
  // Absolute.
  std::string directory_of(const Program& program) const;
};

// What a site's own launcher has decided for one rank.
struct RankSetting {
  std::vector<std::string> environment;  // on top of the program's
  std::vector<int> cpus;                 // empty to follow Options::binding
  BELAY_FIELDS(environment, cpus)
};

}  // namespace belay::runtime
