// `belay debug` and `belay release`.
#include <unistd.h>

#include <algorithm>

#include "base/error.h"
#include "base/program.h"
#include "cli/client.h"
#include "cli/command.h"
#include "control/codec.h"
#include "debug/queries.h"
#include "runtime/launch/net/network.h"
#include "runtime/launch/remote.h"

namespace belay::cli {
namespace {

void add_rank_option(Command& command, const std::string& help, std::vector<int>& ranks) {
  command.option("-r,--rank", "R", help, [&ranks](const std::string& text) {
    ranks.push_back(static_cast<int>(parse_number(text, 0, runtime::kMostRanks)));
  });
}

control::Reply ask_about(const Client& client, const std::vector<int>& ranks, const char* topic, std::string argument) {
  client.require_running();
  for (const int rank : ranks) {
    if (rank >= std::ssize(client.status().ranks))
      fail("there is no rank {}; the job has {}", rank, client.status().ranks.size());
  }
  control::Reply reply = client.ask(control::command::Query{topic, std::move(argument)});
  if (!reply.error.empty()) fail("{}", reply.error);
  return reply;
}

[[noreturn]] void attach_gdb(const Client& client, int rank, const std::vector<std::string>& gdb_arguments) {
  const control::Reply route = ask_about(client, {rank}, debug::kAttachTopic, control::encode(rank));
  const int pid = client.status().ranks[rank].pid;
  if (pid == 0) fail("rank {} has no process just now; try again when `belay status` shows its pid", rank);
  std::vector<std::string> words{
      "gdb", "-q", "-x", install_prefix() + "/share/belay/belay_gdb.py", "-p", std::to_string(pid)};
  words.insert(words.end(), gdb_arguments.begin(), gdb_arguments.end());

  auto host = control::decode<launch::Host>(route.parts.at(1));
  if (host.name == "localhost") host.name = client.status().launcher_host;
  if (!launch::is_this_host(host.name)) {
    const launch::Plan plan{.method = control::decode<launch::Method>(route.parts.at(0))};
    words = launch::ssh_command(plan, host, words).words;
    if (isatty(STDIN_FILENO)) words.insert(words.end() - 2, "-tt");
  }
  execvp(words[0].c_str(), exec_list(words).data());
  fail_errno("cannot run {}", words[0]);
}

}  // namespace

Action define_debug(Command& command) {
  struct Request {
    std::string folder;
    std::vector<int> ranks{0};
    std::vector<std::string> gdb_arguments;
  };
  auto request = std::make_shared<Request>();
  command.folder(request->folder);
  add_rank_option(command, "the rank to attach to (0)", request->ranks);
  command.rest("GDB-ARGS", "more arguments for gdb", request->gdb_arguments);
  return [request]() -> int { attach_gdb(Client(request->folder), request->ranks.back(), request->gdb_arguments); };
}

Action define_release(Command& command) {
  auto folder = std::make_shared<std::string>();
  auto ranks = std::make_shared<std::vector<int>>();
  command.folder(*folder);
  add_rank_option(command, "only this rank; may be repeated", *ranks);
  return [folder, ranks] {
    std::sort(ranks->begin(), ranks->end());
    ask_about(Client(*folder), *ranks, debug::kReleaseTopic, control::encode(*ranks));
    return 0;
  };
}

}  // namespace belay::cli
