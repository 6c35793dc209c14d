// Who waits for whom, and which ranks will wait for ever. Does no I/O.
//
// A rank is *blocked* if two looks at the whole job find it in the same wait, with fruitless rounds of progress in
// between, and no frame is on its way to it through a backend. Every other rank is *free*, and so is a
// blocked rank that free ones could release. Those that remain are deadlocked. Whatever is not known counts towards
// freedom, so a deadlock may go unnamed for a while, but a slow job is never called one.
#pragma once

#include <chrono>

#include "debug/rank_state.h"

namespace belay::debug {

using Ranks = std::vector<int>;  // sorted

// Every rank of a job, in order.
using Look = std::vector<RankState>;

// How long to leave between two looks: for a sleeping rank to wake twice. A rank of the first release counts no frames,
// so a message must also have time to cross a network.
inline std::chrono::milliseconds time_between_looks(bool many_hosts) {
  return std::chrono::milliseconds(many_hosts ? 500 : 120);
}

struct Verdict {
  std::vector<Message> sends, receives;  // those that its call may be waiting for
  Ranks waits_for;
  bool waits_for_anyone = false;   // among others; `waits_for` then lacks them
  bool has_frames_coming = false;  // that have been sent to it and have not arrived
  bool deadlocked = false;
};

struct Finding {
  std::string kind;  // "cycle", "missing", "mismatch", "finalized" or "near_match"
  Ranks ranks;
  std::string text;
};

struct Analysis {
  Look ranks;
  std::vector<Verdict> verdicts;
  Ranks deadlocked;
  std::vector<Finding> findings;
  bool settled = true;  // else some rank has been too slow to tell, and a later look may prove more
};

Analysis analyse(const Look& earlier, Look later);

// "rank 3" or "ranks 0-2, 7".
std::string name_ranks(const Ranks& ranks);

// Between analysis.cpp and findings.cpp.
bool is_finalizing(const RankState& state);
// The first step of a collective that the rank waits for, or null.
const Message* collective_step(const Verdict& verdict);
// The members that have yet to begin that collective.
Ranks missing_from(const Look& ranks, int rank, const Message& step);
std::vector<Finding> explain(const Analysis& analysis);

}  // namespace belay::debug
