// What a launcher knows of its job. It replaces the file at every change, so `belay status` needs no answer from it,
// and works on any host and after the job's end. The structs only ever gain members at their end.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/fields.h"
#include "base/path.h"

namespace belay::store {

// kKilled is never written: it is what a live state becomes when the launcher is gone.
enum class State : std::uint8_t { kStarting, kRunning, kRecovering, kEnding, kFinished, kStopped, kFailed, kKilled };

const char* state_name(State state);
inline bool is_live(State state) { return state < State::kFinished; }

// Of a job's programs.
using CommandLines = std::vector<std::vector<std::string>>;
std::string describe(const CommandLines& lines);

struct HostStatus {
  std::string name;
  int pid = 0;      // of its daemon; 0 if it has none
  int parent = -1;  // the host whose daemon is this one's parent; -1 for the launcher
  bool lost = false;
  BELAY_FIELDS(name, pid, parent, lost)
};

struct RankStatus {
  int host = 0;
  int pid = 0;
  int restarts = 0;
  std::string last_recovery;
  BELAY_FIELDS(host, pid, restarts, last_recovery)
};

struct Status {
  State state = State::kStarting;
  int exit_status = 0;
  std::string run;  // as in the manifests
  CommandLines programs;
  std::string directory;
  std::string folder;  // where the launcher has, or will have, the job's folder
  std::string launcher_host;
  int launcher_pid = 0;
  std::string socket;  // the abstract name at which it takes commands
  std::string library;
  std::vector<HostStatus> hosts;
  std::vector<RankStatus> ranks;
  std::uint32_t epoch = 0;
  int recoveries = 0;
  std::string last_recovery;
  bool logging = false;  // of messages
  BELAY_FIELDS(state, exit_status, run, programs, directory, folder, launcher_host, launcher_pid, socket, library,
               hosts, ranks, epoch, recoveries, last_recovery, logging)
};

std::string encode_status(const Status& status);
Status decode_status(const std::string& bytes);

void write_status(const std::string& folder, const Status& status, Durable durable);
// Nothing if the file is missing or damaged. The state is live only if the job is.
std::optional<Status> read_status(const std::string& folder);

}  // namespace belay::store
