#include "debug/report.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

namespace belay::debug {
namespace {

constexpr std::size_t kMostMessagesShown = 3;
constexpr std::size_t kMostFindingsShown = 10;
constexpr std::size_t kMostGroupsShown = 24;

struct RankGroup {
  Ranks ranks;
  std::vector<std::string> text;  // the first line says what they are in
};

std::string communicator_title(const RankState& state, const Message& message) {
  const Communicator* comm = state.communicator(message.context);
  return comm ? comm->title() : "a communicator without a handle";
}

std::string message_line(const RankState& state, const char* what, const std::string& peer, const Message& message) {
  return fmt::format("{} {}, {}, on {}", what, message.job_peer < 0 ? "any rank" : peer,
                     message.tag == kAnyTag ? "any tag" : fmt::format("tag {}", message.tag),
                     communicator_title(state, message));
}

// Names other ranks by their number, or by their distance from this one.
class Describer {
 public:
  Describer(const Analysis& analysis, int rank, bool relative)
      : state_(analysis.ranks[rank]),
        verdict_(analysis.verdicts[rank]),
        size_(std::ssize(analysis.ranks)),
        relative_(relative) {}

  std::vector<std::string> describe(const std::string& line) const {
    std::vector<std::string> text{doing() + (line.empty() ? "" : " at " + line) +
                                  (verdict_.deadlocked ? ", deadlocked" : "")};
    if (const Message* step = collective_step(verdict_); step && step->blocking) {
      text.push_back(fmt::format("collective {} on {}", step->tag + 1, communicator_title(state_, *step)));
    }
    add(text, "receive from", verdict_.receives);
    add(text, "send to", verdict_.sends);
    add(text, "unmatched message from", state_.unexpected);
    if (verdict_.has_frames_coming && !state_.waits.empty()) text.push_back("something is on its way to it");
    if (verdict_.waits_for_anyone) {
      text.emplace_back("waits for any rank");
    } else if (!verdict_.waits_for.empty()) {
      const Ranks& others = verdict_.waits_for;
      const bool all_others =
          others.size() > 2 && std::ssize(others) == size_ - 1 && !std::ranges::binary_search(others, state_.rank);
      text.push_back("waits for " + (all_others           ? "the other ranks"
                                     : others.size() == 1 ? peer(others[0])
                                                          : name_ranks(others)));
    }
    if (!state_.waits.empty() && state_.waits[0].rivals >= std::ssize(state_.waits)) {
      text.emplace_back("has other threads that may call MPI");
    }
    if (!state_.waits.empty() && !state_.whole) text.push_back("not read to the end: " + state_.error);
    return text;
  }

 private:
  std::string doing() const {
    if (state_.life == RankState::Life::kUnreadable) return "unreadable: " + state_.error;
    if (state_.life == RankState::Life::kEnded) return "ended";
    const std::string where = state_.life == RankState::Life::kBeforeInit ? "before MPI_Init"
                              : state_.call.empty()                       ? ""
                                                                          : "in " + state_.call;
    if (where.empty()) return activity(state_);
    return state_.stopped ? "stopped " + where : where;
  }

  std::string peer(int rank) const {
    if (!relative_) return fmt::format("rank {}", rank);
    const int ahead = (rank - state_.rank + size_) % size_;
    return fmt::format("rank r{:+}", 2 * ahead > size_ ? ahead - size_ : ahead);
  }

  void add(std::vector<std::string>& text, const char* what, const std::vector<Message>& messages) const {
    std::size_t count = 0;
    for (const Message& message : messages) {
      if (message.traffic() != Traffic::kPointToPoint || ++count > kMostMessagesShown) continue;
      text.push_back(message_line(state_, what, peer(message.job_peer), message));
    }
    if (count > kMostMessagesShown) text.push_back(fmt::format("and {} more", count - kMostMessagesShown));
  }

  const RankState& state_;
  const Verdict& verdict_;
  int size_;
  bool relative_;
};

// Each rank joins the larger of its two possible groups. The deadlocked come first.
std::vector<RankGroup> merge_ranks(const Analysis& analysis, const std::vector<std::string>& lines) {
  using Text = std::vector<std::string>;
  std::vector<std::pair<Text, Text>> texts;
  std::map<Text, int> counts;
  for (const RankState& state : analysis.ranks) {
    texts.emplace_back(Describer(analysis, state.rank, false).describe(lines[state.rank]),
                       Describer(analysis, state.rank, true).describe(lines[state.rank]));
    ++counts[texts.back().first];
    ++counts[texts.back().second];
  }
  std::vector<RankGroup> groups;
  std::map<Text, std::size_t> places;
  for (const bool deadlocked : {true, false}) {
    for (int rank = 0; rank < std::ssize(texts); ++rank) {
      if (analysis.verdicts[rank].deadlocked != deadlocked) continue;
      const auto& [absolute, relative] = texts[rank];
      const Text& text = counts[relative] > std::max(counts[absolute], 2) ? relative : absolute;
      const auto [place, fresh] = places.emplace(text, groups.size());
      if (fresh) groups.push_back({{}, text});
      groups[place->second].ranks.push_back(rank);
    }
  }
  return groups;
}

std::string graphviz_text(const std::string& text) {
  std::string result;
  for (const char character : text) {
    if (character == '"' || character == '\\') result += '\\';
    result += character;
  }
  return result;
}

}  // namespace

const char* activity(const RankState& state) {
  if (state.life == RankState::Life::kUnreadable) return "unreadable";
  if (state.life == RankState::Life::kEnded) return "ended";
  if (state.stopped) return "stopped";
  if (state.life != RankState::Life::kJoined) return "starting";
  return !state.waits.empty() ? "waiting" : state.call.empty() ? "computing" : "communicating";
}

std::string headline(const Analysis& analysis) {
  if (!analysis.deadlocked.empty())
    return fmt::format("deadlock: {} will wait for ever", name_ranks(analysis.deadlocked));
  std::map<std::string, int> counts;
  for (const RankState& state : analysis.ranks) ++counts[activity(state)];
  std::string text;
  for (const auto& [what, count] : counts) text += fmt::format("{}{} {}", text.empty() ? "" : ", ", count, what);
  return "no deadlock: " + text;
}

std::string queue_report(const RankState& state) {
  if (!state.whole)
    return fmt::format("the queues cannot be read: {}\n", state.error.empty() ? "MPI is not initialised" : state.error);
  std::string text;
  for (const auto& [what, queue] : {std::pair("receive from", &state.receives),
                                    {"send to", &state.sends},
                                    {"unmatched message from", &state.unexpected}}) {
    for (const Message& message : *queue) {
      if (message.traffic() != Traffic::kPointToPoint) continue;
      text += fmt::format("{}, {} bytes\n",
                          message_line(state, what, fmt::format("rank {}", message.job_peer), message), message.bytes);
    }
  }
  return text.empty() ? "no messages are pending\n" : text;
}

std::string text_report(const Analysis& analysis, const std::vector<std::string>& lines) {
  std::string text = headline(analysis) + "\n";
  const std::vector<Finding>& findings = analysis.findings;
  for (std::size_t at = 0; at < std::min(findings.size(), kMostFindingsShown); ++at)
    text += "  " + findings[at].text + "\n";
  if (findings.size() > kMostFindingsShown)
    text += fmt::format("  and {} more\n", findings.size() - kMostFindingsShown);
  const std::vector<RankGroup> groups = merge_ranks(analysis, lines);
  for (std::size_t at = 0; at < std::min(groups.size(), kMostGroupsShown); ++at) {
    text += fmt::format("\n{}: ", name_ranks(groups[at].ranks));
    for (const std::string& line : groups[at].text)
      text += (&line == groups[at].text.data() ? "" : "    ") + line + "\n";
  }
  if (groups.size() > kMostGroupsShown) {
    text +=
        fmt::format("\nand {} more groups of ranks; `belay why --json` has all\n", groups.size() - kMostGroupsShown);
  }
  return text;
}

std::string graphviz_report(const Analysis& analysis, const std::vector<std::string>& lines) {
  const std::vector<RankGroup> groups = merge_ranks(analysis, lines);
  std::vector<std::size_t> group_of(analysis.ranks.size());
  std::string text = "digraph waits {\n  node [shape=box];\n";
  for (std::size_t at = 0; at < groups.size(); ++at) {
    std::string label = name_ranks(groups[at].ranks) + "\\l";
    for (const std::string& line : groups[at].text) label += graphviz_text(line) + "\\l";
    text += fmt::format("  g{} [label=\"{}\"{}];\n", at, label,
                        analysis.verdicts[groups[at].ranks[0]].deadlocked ? ", color=red" : "");
    for (const int rank : groups[at].ranks) group_of[rank] = at;
  }
  std::set<std::pair<std::size_t, std::size_t>> edges;
  for (const RankState& state : analysis.ranks) {
    for (const int other : analysis.verdicts[state.rank].waits_for)
      edges.emplace(group_of[state.rank], group_of[other]);
  }
  for (const auto& [from, to] : edges) text += fmt::format("  g{} -> g{};\n", from, to);
  return text + "}\n";
}

}  // namespace belay::debug
