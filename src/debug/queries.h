// What `belay why` and the launcher ask of the daemons, as topics of a control::command::Query, and both ends of it.
#pragma once

#include "debug/analysis.h"

namespace belay::debug {

// Each part of the answer is one rank's state.
inline constexpr const char* kStateTopic = "states";
// The answer has no part if every rank has waited for a second. It costs a busy host one read.
inline constexpr const char* kBusyTopic = "busy";
// The argument is a rank, to which a debugger is about to attach. The launcher answers with its launch::Method and the
// rank's launch::Host.
inline constexpr const char* kAttachTopic = "attach";
// The argument is Ranks; empty for all.
inline constexpr const char* kReleaseTopic = "release";
// The argument is a command line, which every host that has ranks runs until the job ends.
inline constexpr const char* kToolTopic = "tool";

// A rank's process, as its daemon knows it.
struct Target {
  int rank = 0;
  int pid = 0;         // 0 once it has ended
  Address layout = 0;  // 0 before MPI_Init
};

std::string encoded_state(const Target& target);
bool has_waited_long(const Target& target);
// By a signal, or under a debugger.
bool is_stopped(int pid);

Look decode_look(const std::vector<std::string>& parts, std::size_t ranks);

}  // namespace belay::debug
