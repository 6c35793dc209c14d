#include <ctime>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "cli/client.h"
#include "cli/command.h"
#include "control/codec.h"
#include "store/manifest.h"

namespace belay::cli {
namespace {

using Json = nlohmann::ordered_json;
using Checkpoints = std::vector<store::Checkpoint>;
using LogSizes = std::map<int, std::uint64_t>;

// Only the daemons know them. A job that is too busy to tell still has a status.
LogSizes log_sizes(const Client& client) {
  LogSizes sizes;
  if (!client.status().logging || client.status().state != store::State::kRunning) return sizes;
  for (const std::string& part :
       client.ask(control::command::Query{control::kLogTopic}, {.timeout_ms = 1, .slack_ms = 500}).parts) {
    sizes.merge(control::decode<LogSizes>(part));
  }
  return sizes;
}

std::string library_of(const store::Status& status) { return status.library.empty() ? "built-in" : status.library; }

Json checkpoint_json(const store::Checkpoint& checkpoint) {
  const store::Manifest manifest = checkpoint.manifest.value_or(store::Manifest{});
  Json json;
  json["id"] = checkpoint.id;
  json["bytes"] = manifest.bytes();
  json["pause_ms"] = manifest.pause_ms;
  json["time"] = manifest.unix_time;
  if (!checkpoint.manifest) json["damaged"] = checkpoint.damage;
  return json;
}

Json status_json(const store::Status& status, const std::string& folder, const Checkpoints& checkpoints,
                 LogSizes logs) {
  Json json;
  json["state"] = store::state_name(status.state);
  if (!store::is_live(status.state) && status.state != store::State::kKilled) json["exit_status"] = status.exit_status;
  json["mpi"] = library_of(status);
  json["folder"] = folder;
  json["directory"] = status.directory;
  json["programs"] = status.programs;
  json["launcher"]["host"] = status.launcher_host;
  json["launcher"]["pid"] = status.launcher_pid;
  json["recoveries"] = status.recoveries;
  json["last_recovery"] = status.last_recovery;
  for (const char* list : {"hosts", "ranks", "checkpoints"}) json[list] = Json::array();
  for (const store::HostStatus& host : status.hosts) {
    Json& entry = json["hosts"].emplace_back();
    entry["name"] = host.name;
    entry["pid"] = host.pid != 0 ? Json(host.pid) : Json();
    entry["parent"] = host.parent >= 0 ? Json(status.hosts.at(host.parent).name) : Json();
    entry["lost"] = host.lost;
  }
  for (const store::RankStatus& rank : status.ranks) {
    Json& entry = json["ranks"].emplace_back();
    entry["rank"] = &rank - status.ranks.data();
    entry["host"] = status.hosts.at(rank.host).name;
    // Never 0, which to kill means a whole process group.
    entry["pid"] = rank.pid != 0 ? Json(rank.pid) : Json();
    entry["restarts"] = rank.restarts;
    entry["last_recovery"] = rank.last_recovery;
    entry["log_bytes"] = logs[static_cast<int>(&rank - status.ranks.data())];
  }
  for (const store::Checkpoint& checkpoint : checkpoints) json["checkpoints"].push_back(checkpoint_json(checkpoint));
  return json;
}

std::string mebibytes(std::uint64_t bytes) { return fmt::format("{:.1f} MiB", static_cast<double>(bytes) / (1 << 20)); }

std::string local_time(std::time_t time) {
  std::tm parts{};
  char text[32];
  return {text, std::strftime(text, sizeof text, "%F %T", localtime_r(&time, &parts))};
}

void print_status(const store::Status& status, const std::string& folder, const Checkpoints& checkpoints,
                  LogSizes logs) {
  const auto row = [](const char* name, const std::string& value) { fmt::print("{:<12}{}\n", name, value); };
  const bool exited = !store::is_live(status.state) && status.state != store::State::kKilled;
  row("state", store::state_name(status.state) + (exited ? fmt::format(", status {}", status.exit_status) : ""));
  if (!status.programs.empty()) row("command", store::describe(status.programs));
  row("folder", folder);
  if (store::is_live(status.state))
    row("launcher", fmt::format("pid {} on {}", status.launcher_pid, status.launcher_host));
  row("library", library_of(status));
  if (status.recoveries > 0)
    row("recoveries", fmt::format("{}; the last because {}", status.recoveries, status.last_recovery));
  for (const store::HostStatus& host : status.hosts) {
    if (host.lost) row("lost host", host.name);
  }

  fmt::print("\n{:>6}  {:<20}{:>9}{:>10}{}\n", "rank", "host", "pid", "restarts",
             status.logging ? "         log  last recovery" : "");
  for (int number = 0; number < std::ssize(status.ranks); ++number) {
    const store::RankStatus& rank = status.ranks[number];
    const std::string log =
        status.logging ? fmt::format("{:>12}  {}", mebibytes(logs[number]), rank.last_recovery) : "";
    fmt::print("{:>6}  {:<20}{:>9}{:>10}{}\n", number, status.hosts.at(rank.host).name,
               rank.pid != 0 ? std::to_string(rank.pid) : "-", rank.restarts, log);
  }
  if (checkpoints.empty()) return fmt::print("\nno checkpoints\n");
  fmt::print("\n{:>10}  {:<20}{:>14}{:>12}\n", "checkpoint", "time", "written", "pause");
  for (const auto& [id, manifest, damage] : checkpoints) {
    if (!manifest) {
      fmt::print("{:>10}  damaged: {}\n", id, damage);
      continue;
    }
    fmt::print("{:>10}  {:<20}{:>14}{:>9.1f} ms\n", id, local_time(manifest->unix_time), mebibytes(manifest->bytes()),
               manifest->pause_ms);
  }
}

}  // namespace

Action define_status(Command& command) {
  auto folder = std::make_shared<std::string>();
  auto as_json = std::make_shared<bool>();
  command.folder(*folder);
  command.flag("--json", "for programs to read", *as_json);
  return [folder, as_json] {
    const Client client(*folder);
    const Checkpoints checkpoints = store::list_checkpoints(client.folder());
    if (*as_json) {
      const Json json = status_json(client.status(), client.folder(), checkpoints, log_sizes(client));
      fmt::print("{}\n", json.dump(2, ' ', false, Json::error_handler_t::replace));
    } else {
      print_status(client.status(), client.folder(), checkpoints, log_sizes(client));
    }
    return 0;
  };
}

}  // namespace belay::cli
