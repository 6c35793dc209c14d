// An analysis as people read it. Ranks in the same state are merged, also when each names a neighbour of its own.
#pragma once

#include "debug/analysis.h"

namespace belay::debug {

// For each rank "FILE:LINE" of the call in which it waits, or the function, or nothing. Loads libdw.
std::vector<std::string> source_lines(const Look& ranks);

// One word, such as "waiting" or "computing".
const char* activity(const RankState& state);
// "deadlock: ..." or "no deadlock: ...".
std::string headline(const Analysis& analysis);

// All of one rank's point-to-point messages, one a line.
std::string queue_report(const RankState& state);

// Both take a line, perhaps empty, for each rank.
std::string text_report(const Analysis& analysis, const std::vector<std::string>& lines);
std::string graphviz_report(const Analysis& analysis, const std::vector<std::string>& lines);

}  // namespace belay::debug
