#include <nlohmann/json.hpp>
#include <thread>

#include "base/error.h"
#include "cli/client.h"
#include "cli/command.h"
#include "debug/queries.h"
#include "debug/report.h"

namespace belay::cli {
namespace {

// For ranks on a crowded host to get their turn.
constexpr std::chrono::seconds kSettlePatience{5};

debug::Look look_at(const Client& client) {
  const control::Reply reply = client.ask(control::command::Query{debug::kStateTopic});
  if (!reply.error.empty()) fail("{}", reply.error);
  return debug::decode_look(reply.parts, client.status().ranks.size());
}

debug::Analysis examine(const Client& client) {
  const auto deadline = std::chrono::steady_clock::now() + kSettlePatience;
  for (debug::Look earlier = look_at(client);;) {
    std::this_thread::sleep_for(debug::time_between_looks(client.status().hosts.size() > 1));
    debug::Analysis analysis = debug::analyse(earlier, look_at(client));
    if (analysis.settled || std::chrono::steady_clock::now() > deadline) return analysis;
    for (const debug::RankState& state : analysis.ranks) {
      // The first sight of a wait is kept, so that a rank which seldom runs has time to look twice.
      const std::vector<debug::Wait>& before = earlier[state.rank].waits;
      if (!std::ranges::equal(before, state.waits, {}, &debug::Wait::since, &debug::Wait::since)) {
        earlier = analysis.ranks;
        break;
      }
    }
  }
}

nlohmann::ordered_json messages_json(const debug::RankState& state, const std::vector<debug::Message>& messages) {
  auto list = nlohmann::ordered_json::array();
  for (const debug::Message& message : messages) {
    if (message.traffic() != debug::Traffic::kPointToPoint) continue;
    auto& entry = list.emplace_back();
    for (const char* name : {"peer", "tag", "comm"}) entry[name] = nullptr;
    if (message.job_peer >= 0) entry["peer"] = message.job_peer;
    if (message.tag != debug::kAnyTag) entry["tag"] = message.tag;
    if (const debug::Communicator* comm = state.communicator(message.context)) entry["comm"] = comm->title();
    entry["bytes"] = message.bytes;
  }
  return list;
}

std::string why_json(const debug::Analysis& analysis, const std::vector<std::string>& lines) {
  nlohmann::ordered_json json;
  json["deadlock"] = !analysis.deadlocked.empty();
  json["findings"] = nlohmann::ordered_json::array();
  for (const debug::Finding& finding : analysis.findings) {
    auto& entry = json["findings"].emplace_back();
    entry["kind"] = finding.kind;
    entry["ranks"] = finding.ranks;
    entry["text"] = finding.text;
  }
  for (const debug::RankState& state : analysis.ranks) {
    const debug::Verdict& verdict = analysis.verdicts[state.rank];
    debug::Ranks waits_for = verdict.waits_for_anyone ? debug::Ranks{} : verdict.waits_for;
    for (int other = 0; verdict.waits_for_anyone && other < std::ssize(analysis.ranks); ++other) {
      if (other != state.rank) waits_for.push_back(other);
    }
    auto& entry = json["ranks"].emplace_back();
    entry["rank"] = state.rank;
    entry["state"] = debug::activity(state);
    entry["call"] = nullptr;
    if (!state.call.empty()) entry["call"] = state.call;
    entry["waits_for"] = waits_for;
    entry["deadlocked"] = verdict.deadlocked;
    if (!lines[state.rank].empty()) entry["source"] = lines[state.rank];
    if (!state.waits.empty()) entry["waited_ms"] = state.waits[0].nanoseconds / 1'000'000;
    entry["sends"] = messages_json(state, state.sends);
    entry["receives"] = messages_json(state, state.receives);
    entry["unexpected"] = messages_json(state, state.unexpected);
  }
  return json.dump(2, ' ', false, nlohmann::ordered_json::error_handler_t::replace) + "\n";
}

}  // namespace

Action define_why(Command& command) {
  auto folder = std::make_shared<std::string>();
  auto render = std::make_shared<decltype(&why_json)>(debug::text_report);
  command.folder(*folder);
  command.flag("--json", "for programs to read", [render] { *render = why_json; });
  command.flag("--dot,--graphviz", "the wait-for graph, for Graphviz", [render] { *render = debug::graphviz_report; });
  return [folder, render] {
    const debug::Analysis analysis = examine(Client(*folder));
    fmt::print("{}", (*render)(analysis, debug::source_lines(analysis.ranks)));
    return 0;
  };
}

}  // namespace belay::cli
