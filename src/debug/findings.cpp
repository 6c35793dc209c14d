// Puts into words what is likely to be wrong.
#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "debug/analysis.h"

namespace belay::debug {
namespace {

constexpr std::size_t kLongestCycleShown = 8;
constexpr int kMostRangesShown = 12;

const char* verb(const Ranks& ranks, const char* one, const char* many) { return ranks.size() == 1 ? one : many; }

// Following the first deadlocked rank that each waits for must come round.
void find_cycles(const Analysis& analysis, std::vector<Finding>& findings) {
  std::vector<int> reached_from(analysis.ranks.size(), -1);
  for (const int start : analysis.deadlocked) {
    Ranks path;
    int rank = start;
    while (rank >= 0 && reached_from[rank] < 0) {
      reached_from[rank] = start;
      path.push_back(rank);
      const Ranks& others = analysis.verdicts[rank].waits_for;
      const auto next = std::ranges::find_if(others, [&](int other) { return analysis.verdicts[other].deadlocked; });
      rank = next == others.end() ? -1 : *next;
    }
    if (rank < 0 || reached_from[rank] != start || path.empty()) continue;
    path.erase(path.begin(), std::ranges::find(path, rank));
    std::string text = "each waits for the next: ";
    for (std::size_t at = 0; at < std::min(path.size(), kLongestCycleShown); ++at)
      text += fmt::format("{} -> ", path[at]);
    text += fmt::format("{}{}", path.size() > kLongestCycleShown ? "... -> " : "", rank);
    std::sort(path.begin(), path.end());
    findings.push_back({"cycle", path, text});
  }
}

void explain_collective(const Analysis& analysis, const Ranks& inside, std::vector<Finding>& findings) {
  const Message& step = *collective_step(analysis.verdicts[inside.front()]);
  const Communicator& comm = *analysis.ranks[inside.front()].communicator(step.context);
  std::map<std::string, Ranks> by_call;
  for (const int rank : inside) {
    const bool blocking = collective_step(analysis.verdicts[rank])->blocking;
    by_call[blocking ? analysis.ranks[rank].call : "a nonblocking collective"].push_back(rank);
  }
  std::string calls;
  for (const auto& [call, ranks] : by_call) {
    calls += fmt::format("{}{} {} in {}", calls.empty() ? "" : ", ", name_ranks(ranks), verb(ranks, "is", "are"), call);
  }
  if (by_call.size() > 1)
    findings.push_back({"mismatch", inside, fmt::format("different collectives on {}: {}", comm.title(), calls)});

  const std::string& call = by_call.begin()->first;
  const Ranks missing = missing_from(analysis.ranks, inside.front(), step);
  if (!missing.empty()) {
    return findings.push_back({"missing", missing,
                               fmt::format("{} {} missing from {} on {}", name_ranks(missing),
                                           verb(missing, "is", "are"), call, comm.title())});
  }
  const auto deadlocked = [&](int rank) { return analysis.verdicts[rank].deadlocked; };
  if (by_call.size() > 1 || comm.inter || !std::ranges::any_of(inside, deadlocked)) return;
  // Nobody is missing, so the others took what they were sent for part of some other call.
  Ranks past = comm.job_ranks();
  std::erase_if(past, [&](int rank) { return std::ranges::binary_search(inside, rank); });
  std::sort(past.begin(), past.end());
  const std::string others =
      past.empty() ? "" : fmt::format(", which {} {} left", name_ranks(past), verb(past, "has", "have"));
  findings.push_back({"mismatch", inside,
                      fmt::format("different collectives, roots or counts on {}: {}{}", comm.title(), calls, others)});
}

void find_collectives(const Analysis& analysis, std::vector<Finding>& findings) {
  std::map<std::pair<std::uint64_t, int>, Ranks> collectives;
  for (const RankState& state : analysis.ranks) {
    const Message* step = collective_step(analysis.verdicts[state.rank]);
    if (step && state.communicator(step->context)) collectives[{step->context, step->tag}].push_back(state.rank);
  }
  for (const auto& entry : collectives) explain_collective(analysis, entry.second, findings);
}

void find_finalized(const Analysis& analysis, std::vector<Finding>& findings) {
  Ranks early;
  for (const int rank : analysis.deadlocked) {
    if (is_finalizing(analysis.ranks[rank])) early.push_back(rank);
  }
  if (early.empty()) return;
  findings.push_back({"finalized", early,
                      fmt::format("{} {} reached MPI_Finalize, and will send and receive no more", name_ranks(early),
                                  verb(early, "has", "have"))});
}

// How a message that has arrived differs from what a receive wants, if in one way only.
std::string near_miss(const RankState& state, const Message& receive, const Message& message) {
  if (receive.traffic() != Traffic::kPointToPoint || message.traffic() != Traffic::kPointToPoint) return "";
  const bool context = message.context == receive.context;
  const bool tag = receive.tag == kAnyTag || receive.tag == message.tag;
  const bool source = receive.source == kAnySource || receive.job_peer == message.job_peer;
  if (source && context && !tag) {
    return fmt::format("wants tag {}, but rank {} has sent it tag {}", receive.tag, message.job_peer, message.tag);
  }
  const Communicator* wanted = state.communicator(receive.context);
  if (!source || context || !tag || !wanted) return "";
  const Communicator* used = state.communicator(message.context);
  return fmt::format("receives on {}, but rank {} has sent it the same tag on {}", wanted->title(), message.job_peer,
                     used ? used->title() : "another communicator");
}

void find_near_matches(const Analysis& analysis, std::vector<Finding>& findings) {
  constexpr std::size_t kMostReceivesCompared = 64;
  for (const RankState& state : analysis.ranks) {
    const std::vector<Message>& receives = analysis.verdicts[state.rank].receives;
    std::string text;
    for (std::size_t at = 0; at < std::min(receives.size(), kMostReceivesCompared); ++at) {
      for (const Message& message : state.unexpected) {
        if (text.empty() && !receives[at].moving) text = near_miss(state, receives[at], message);
      }
    }
    if (!text.empty()) findings.push_back({"near_match", {state.rank}, fmt::format("rank {} {}", state.rank, text)});
  }
}

}  // namespace

std::string name_ranks(const Ranks& ranks) {
  std::string text = ranks.size() == 1 ? "rank " : "ranks ";
  int ranges = 0;
  for (std::size_t first = 0, last = 0; first < ranks.size(); first = ++last) {
    if (++ranges > kMostRangesShown) return text + fmt::format(" and {} more", ranks.size() - first);
    while (last + 1 < ranks.size() && ranks[last + 1] == ranks[last] + 1) ++last;
    text += fmt::format("{}{}", first == 0 ? "" : ", ", ranks[first]);
    if (last != first) text += fmt::format("-{}", ranks[last]);
  }
  return text;
}

std::vector<Finding> explain(const Analysis& analysis) {
  std::vector<Finding> findings;
  find_near_matches(analysis, findings);
  find_collectives(analysis, findings);
  find_finalized(analysis, findings);
  find_cycles(analysis, findings);
  return findings;
}

}  // namespace belay::debug
